//! tile_copy
