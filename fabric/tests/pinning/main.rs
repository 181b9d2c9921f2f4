//! The registration cache on the real kernel, with a device that can tell when it is stale.

/// Tests that each run in a process of their own, where nothing else maps memory, with a time limit.
macro_rules! alone {
    ($(fn $name:ident() $body:block)*) => {$(
        #[test]
        fn $name() {
            crate::rig::run_alone(concat!(module_path!(), "::", stringify!($name)), || $body);
        }
    )*};
}

mod changes;
mod harmless;
mod limits;
mod rig;
