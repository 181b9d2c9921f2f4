//! Groups, communicators, attributes and info.
