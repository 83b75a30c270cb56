"""HyMamba: a SUTrack base that a spectral state, carried across layers and frames, steers."""
