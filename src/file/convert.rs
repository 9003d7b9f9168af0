//! The tools for converting between the file's types and the working ones, in both directions.
//!
//! Each file of the schema ends with its conversions. Most pairs are alike, and are listed by their
//! fields. Where a working type moves away from its stored one, write its two conversions by hand,
//! and the file stays as it is.

use std::ops::Range;

/// The same value as another type.
pub trait Convert<To> {
    fn convert(&self) -> To;
}

impl<From: Convert<To>, To> Convert<Vec<To>> for Vec<From> {
    fn convert(&self) -> Vec<To> {
        self.iter().map(From::convert).collect()
    }
}

impl<From: Convert<To>, To, const N: usize> Convert<[To; N]> for [From; N] {
    fn convert(&self) -> [To; N] {
        self.each_ref().map(From::convert)
    }
}

impl<From: Convert<To>, To> Convert<Option<To>> for Option<From> {
    fn convert(&self) -> Option<To> {
        self.as_ref().map(From::convert)
    }
}

impl<A: Convert<ToA>, B: Convert<ToB>, ToA, ToB> Convert<(ToA, ToB)> for (A, B) {
    fn convert(&self) -> (ToA, ToB) {
        (self.0.convert(), self.1.convert())
    }
}

/// Types that are stored as they are.
macro_rules! plain {
    ($($name:ty),*) => {$(
        impl Convert<$name> for $name {
            fn convert(&self) -> $name {
                self.to_owned()
            }
        }
    )*};
}

plain!(
    bool,
    u16,
    u32,
    u64,
    usize,
    i32,
    f32,
    f64,
    String,
    Range<usize>
);

/// Working structs with the same names and fields as stored ones. A field after `with` is a cache,
/// which starts empty.
macro_rules! same_structs {
    ($($module:ident::$name:ident { $($field:ident),* } $(with $cache:ident)?;)*) => {$(
        impl Convert<$name> for $module::$name {
            fn convert(&self) -> $name {
                $name { $($field: self.$field.convert()),* }
            }
        }

        impl Convert<$module::$name> for $name {
            fn convert(&self) -> $module::$name {
                $module::$name { $($field: self.$field.convert(),)* $($cache: Default::default())? }
            }
        }
    )*};
}
pub(super) use same_structs;

/// Working enums with the same names and choices as stored ones.
macro_rules! same_enums {
    ($($module:ident::$name:ident $choices:tt;)*) => {$(
        same_enums!(@from $module::$name, to $name, $choices);
        same_enums!(@from $name, to $module::$name, $choices);
    )*};
    (@from $from:ty, to $to:ty, { $($choice:ident $(($value:ident))? $({ $($field:ident),* })?),* }) => {
        impl Convert<$to> for $from {
            fn convert(&self) -> $to {
                type To = $to;
                match self {
                    $(Self::$choice $(($value))? $({ $($field),* })? => {
                        To::$choice $(($value.convert()))? $({ $($field: $field.convert()),* })?
                    })*
                }
            }
        }
    };
}
pub(super) use same_enums;
