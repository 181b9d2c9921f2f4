//! Linux, wrapped safely, and the table of settings.
