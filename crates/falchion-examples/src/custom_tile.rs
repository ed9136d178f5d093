//! custom_tile
