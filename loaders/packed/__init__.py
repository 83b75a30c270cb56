"""The packed cache: one lossless HDF5 file a video, about ten times faster to read than PNG."""
