//! Exports each function as `Math.` and its name. `web/native.js` is the other side.

#![expect(unsafe_code, reason = "this is the Wasm ABI")]

// This brings in the C library.
use rquickjs as _;

macro_rules! export {
    ($($name:ident($($parameter:ident),+)),+) => {$(
        const _: () = {
            unsafe extern "C" {
                safe fn $name($($parameter: f64),+) -> f64;
            }

            #[unsafe(export_name = concat!("Math.", stringify!($name)))]
            extern "C" fn exported($($parameter: f64),+) -> f64 {
                $name($($parameter),+)
            }
        };
    )+};
}

export! {
    acos(x), acosh(x), asin(x), asinh(x), atan(x), atan2(y, x), atanh(x), cbrt(x), cos(x), cosh(x), exp(x),
    expm1(x), hypot(x, y), log(x), log10(x), log1p(x), log2(x), pow(x, y), sin(x), sinh(x), tan(x), tanh(x)
}

#[unsafe(export_name = "Math.random")]
extern "C" fn random() -> f64 {
    crate::random()
}

#[unsafe(no_mangle)]
extern "C" fn generator() -> u64 {
    crate::GENERATOR.get()
}

#[unsafe(no_mangle)]
extern "C" fn set_generator(state: u64) {
    crate::GENERATOR.set(state);
}
