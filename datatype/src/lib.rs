//! Type maps compiled to copy plans, and reduction kernels.
