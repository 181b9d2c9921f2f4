//! The C faces of Weft, generated from one table.
