//! back_to_back
