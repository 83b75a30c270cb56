"""The `sam` suite of `hotc-modal bench`: our trackers beside the stock predictors, from files to boxes."""
