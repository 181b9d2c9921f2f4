//! Matching, protocols, flow control and requests.
