//! Printing and parsing CuTe's notation.

use core::fmt::{self, Debug, Display, Write};
use core::str::FromStr;

use super::builder::Builder;
use super::{Layout, LayoutError, Leaf, Swizzle, SwizzledLayout};

impl Layout {
    fn write_side(&self, f: &mut fmt::Formatter<'_>, number: fn(&Leaf) -> u64) -> fmt::Result {
        for (i, (leaf, brackets)) in self.leaves().iter().zip(&self.brackets).enumerate() {
            if i > 0 {
                f.write_char(',')?;
            }
            (0..brackets.before).try_for_each(|_| f.write_char('('))?;
            write!(f, "{}", number(leaf))?;
            (0..brackets.after).try_for_each(|_| f.write_char(')'))?;
        }
        Ok(())
    }
}

impl Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_side(f, |leaf| leaf.size)?;
        f.write_char(':')?;
        self.write_side(f, |leaf| leaf.stride)
    }
}

impl Display for Swizzle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Sw<{},{},{}>", self.bits(), self.base(), self.shift())
    }
}

/// [`Swizzle::IDENTITY`] is left out.
impl Display for SwizzledLayout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.swizzle() != Swizzle::IDENTITY {
            write!(f, "{} o ", self.swizzle())?;
        }
        write!(f, "{}", self.layout())
    }
}

macro_rules! notation {
    ($($(#[$doc:meta])* $type:ty => $parse:ident),+) => {$(
        impl Debug for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                Display::fmt(self, f)
            }
        }

        $(#[$doc])*
        impl FromStr for $type {
            type Err = LayoutError;

            fn from_str(text: &str) -> Result<Self, LayoutError> {
                let mut parser = Parser { text, rest: text };
                let value = parser.$parse()?;
                parser.end()?;
                Ok(value)
            }
        }
    )+};
}

notation! {
    /// Reads `shape:stride`. Spaces, and the `_` before CuTe's static integers, are ignored.
    Layout => layout,
    /// Reads `Sw<B,M,S>`.
    Swizzle => swizzle,
    /// Reads `Sw<B,M,S> o A`, the same as CuTe prints it (`Sw<B,M,S> o _0 o A`), or a plain layout.
    SwizzledLayout => swizzled_layout
}

#[derive(Clone, Copy)]
struct Parser<'a> {
    text: &'a str,
    rest: &'a str,
}

impl Parser<'_> {
    fn swizzled_layout(&mut self) -> Result<SwizzledLayout, LayoutError> {
        if !self.rest.trim_start().starts_with('S') {
            return self.layout().map(SwizzledLayout::from);
        }
        let swizzle = self.swizzle()?;
        self.require("o", "`o`")?;
        let mut past_offset = *self;
        if past_offset.number() == Ok(0) && past_offset.accept("o") {
            *self = past_offset;
        }
        Ok(SwizzledLayout::new(swizzle, self.layout()?))
    }

    fn swizzle(&mut self) -> Result<Swizzle, LayoutError> {
        self.require("Sw", "`Sw`")?;
        let mut parameter_after = |token, expected| {
            self.require(token, expected)?;
            u32::try_from(self.number()?).map_err(|_| LayoutError::SwizzleTooWide)
        };
        let bits = parameter_after("<", "`<`")?;
        let base = parameter_after(",", "`,`")?;
        let shift = parameter_after(",", "`,`")?;
        self.require(">", "`>`")?;
        Swizzle::try_new(bits, base, shift)
    }

    fn layout(&mut self) -> Result<Layout, LayoutError> {
        // Each side is read as a layout of its own, with its numbers as sizes.
        let (mut shape, mut stride) = (Builder::new(), Builder::new());
        self.side(&mut shape)?;
        self.require(":", "`:`")?;
        self.side(&mut stride)?;

        let (mut layout, stride) = (*shape.written(), stride.written());
        if (layout.count, layout.brackets) != (stride.count, stride.brackets) {
            return Err(LayoutError::NestingMismatch);
        }
        for (leaf, stride) in layout.leaves.iter_mut().zip(stride.leaves()) {
            leaf.stride = stride.size;
        }
        let mut joined = Builder::new();
        joined.append(&layout)?;
        joined.finish()
    }

    /// A number or a tuple. The builder's limit on depth bounds the recursion.
    fn side(&mut self, builder: &mut Builder) -> Result<(), LayoutError> {
        if !self.accept("(") {
            return builder.push(Leaf { size: self.number()?, stride: 0 });
        }
        builder.open(1)?;
        loop {
            self.side(builder)?;
            let comma = self.accept(",");
            if self.accept(")") {
                builder.close(1);
                return Ok(());
            }
            if !comma {
                return Err(self.expected("`,` or `)`"));
            }
        }
    }

    fn number(&mut self) -> Result<u64, LayoutError> {
        self.accept("_");
        let negative = self.accept("-");
        let after = self.rest.trim_start_matches(|c: char| c.is_ascii_digit());
        let digits = &self.rest[..self.rest.len() - after.len()];
        if digits.is_empty() {
            return Err(self.expected("a number"));
        }
        if negative {
            return Err(LayoutError::Negative);
        }
        self.rest = after;
        digits.parse().map_err(|_| LayoutError::Overflow)
    }

    fn end(&mut self) -> Result<(), LayoutError> {
        self.rest = self.rest.trim_start();
        if self.rest.is_empty() { Ok(()) } else { Err(self.expected("the end")) }
    }

    /// Skips spaces, then consumes `token` if it comes next.
    fn accept(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn require(&mut self, token: &str, expected: &'static str) -> Result<(), LayoutError> {
        if self.accept(token) { Ok(()) } else { Err(self.expected(expected)) }
    }

    fn expected(&self, expected: &'static str) -> LayoutError {
        let read = &self.text[..self.text.len() - self.rest.len()];
        LayoutError::Syntax { expected, position: read.chars().count() + 1 }
    }
}
