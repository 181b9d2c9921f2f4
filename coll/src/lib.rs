//! Collective algorithms as schedules, and their executor.
