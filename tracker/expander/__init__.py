"""The amodal expander: a head on frozen SAM that says how far a partly hidden target reaches beyond its mask."""
