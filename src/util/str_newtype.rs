//! Defines types that are to `str` what `Path` is to `OsStr`.

/// Defines an unsized newtype of `str`, which is borrowed as `&Name` and owned as `Box<Name>`. It
/// dereferences to `str`, and is serialized as a string.
macro_rules! define_str_newtype {
    ($(#[$attribute:meta])* $name:ident) => {
        $(#[$attribute])*
        #[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
        #[repr(transparent)]
        #[serde(transparent)]
        pub(crate) struct $name(str);

        impl $name {
            /// Wraps `text` without validating it.
            pub fn new(text: &str) -> &Self {
                // SAFETY: `Self` is a transparent wrapper of `str`.
                unsafe { &*(std::ptr::from_ref(text) as *const Self) }
            }

            /// Wraps `text` without validating it.
            pub fn from_string(text: String) -> Box<Self> {
                // SAFETY: `Self` is a transparent wrapper of `str`.
                unsafe { Box::from_raw(Box::into_raw(text.into_boxed_str()) as *mut Self) }
            }
        }

        impl std::ops::Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl ToOwned for $name {
            type Owned = Box<Self>;

            fn to_owned(&self) -> Box<Self> {
                Self::from_string(self.0.to_owned())
            }
        }

        impl Clone for Box<$name> {
            fn clone(&self) -> Self {
                (**self).to_owned()
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                self.0.fmt(f)
            }
        }

        impl<'de> serde::Deserialize<'de> for Box<$name> {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer).map($name::from_string)
            }
        }
    };
}

pub(crate) use define_str_newtype;
