"""One module for each subcommand; `hotc_modal.cli` finds them by name."""
