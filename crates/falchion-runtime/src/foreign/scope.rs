//! Borrowing foreign memory until the work on it has finished.

use std::marker::PhantomData;

use bytemuck::Pod;

use super::loans::Loans;
use super::{ForeignSlice, ForeignSliceMut, ForeignStream};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::graph::OnCapture;
use crate::slice::{Slice, SliceMut};
use crate::stream::Stream;

/// Lends foreign memory to Falchion for `'env`, which lasts until its work has finished.
#[derive(Debug)]
pub struct Scope<'env> {
    loans: Loans,
    is_finished: bool,
    borrows: PhantomData<fn(&'env ()) -> &'env ()>,
}

impl Device {
    /// Runs `work` with another library's stream and buffers, then waits for all that it queued.
    ///
    /// To queue work without waiting, use `Device::enqueue` with `cudarc`, and otherwise the unsafe
    /// [`Stream::from_raw`] and [`Slice::from_raw`].
    pub fn scope<'env, T, E: From<Error>>(
        &self,
        stream: &'env impl ForeignStream,
        work: impl FnOnce(&Scope<'env>) -> Result<T, E>,
    ) -> Result<T, E> {
        // SAFETY: the stream is borrowed for longer than the scope lives.
        let stream = unsafe { Stream::foreign(self, stream, OnCapture::Refuse) }?;
        stream.require_running("open a scope, which waits,")?;
        let mut scope =
            Scope { loans: Loans::new(stream), is_finished: false, borrows: PhantomData };
        let result = work(&scope)?;
        scope.finish()?;
        Ok(result)
    }
}

impl<'env> Scope<'env> {
    /// The foreign stream.
    pub fn stream(&self) -> &Stream {
        &self.loans.stream
    }

    /// Borrows foreign memory as elements of `T`, which must be the size of those it stores: a
    /// library that cannot hold `bf16` lends `u16`. [`Slice::range`] takes a part of it.
    pub fn slice<T: Pod, S: ForeignSlice + ?Sized>(&self, memory: &'env S) -> Result<Slice<'_, T>> {
        self.adopt::<T, S::Element>(memory.for_reading())
    }

    /// Borrows foreign memory for writing, with the same rule for `T`.
    pub fn slice_mut<T: Pod, S: ForeignSliceMut + ?Sized>(
        &self,
        memory: &'env mut S,
    ) -> Result<SliceMut<'_, T>> {
        self.adopt::<T, S::Element>(memory.for_writing()).map(SliceMut)
    }

    fn adopt<T: Pod, Stored>(
        &self,
        (address, len, home): (u64, usize, Option<&dyn ForeignStream>),
    ) -> Result<Slice<'_, T>> {
        let (stream, device) = (self.stream(), self.stream().device());
        // SAFETY: the handle lives as long as the scope.
        if len > 0 && !unsafe { device.0.can_reach(stream.raw, address) }? {
            return Err(Error::WrongDevice("buffer"));
        }
        if let Some(home) = home {
            // SAFETY: the stream is borrowed for longer than this wrapper lives.
            let home = unsafe { Stream::foreign(device, home, OnCapture::Refuse) }?;
            stream.wait_for(&home.history)?;
        }
        Ok(self.loans.lend::<T, Stored>(address, len))
    }

    fn finish(&mut self) -> Result<()> {
        self.is_finished = true;
        let (stream, device) = (self.stream(), &self.stream().device().0);
        let finished = self.loans.recall().and_then(|()| stream.require_running("close a scope"));
        // SAFETY: the handle lives as long as the scope.
        let finished = finished.and_then(|()| unsafe { device.synchronize(stream.raw) });
        finished.inspect_err(|_| device.late_error.keep(device.synchronize_device()))
    }
}

/// An error or a panic must not end the borrows while work is in flight either.
impl Drop for Scope<'_> {
    fn drop(&mut self) {
        if !self.is_finished {
            let finished = self.finish();
            self.stream().device().0.late_error.keep(finished);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::ffi::c_void;

    use super::*;
    use crate::backend::RawStream;
    use crate::recorder::{Call, Recorder};

    // SAFETY: a recorder takes any handle.
    unsafe impl ForeignStream for RawStream {
        fn handle(&self) -> *mut c_void {
            self.handle as *mut c_void
        }
    }

    struct Word;

    // SAFETY: a recorder follows no address.
    unsafe impl ForeignSlice for Word {
        type Element = u32;

        fn for_reading(&self) -> (u64, usize, Option<&dyn ForeignStream>) {
            (256, 1, None)
        }
    }

    // SAFETY: as above.
    unsafe impl ForeignSliceMut for Word {}

    #[test]
    fn a_scope_waits_for_each_stream_that_took_a_slice() {
        let (recorder, [home, first, second]) = Recorder::with_streams();
        let [mut left, mut right] = [Word, Word];
        let scoped = home.device().scope(&home.raw, |scope| {
            scope.slice_mut::<u32, _>(&mut left)?.device_ptr_mut(&first)?;
            scope.slice_mut::<u32, _>(&mut right)?.device_ptr_mut(&second)?;
            // Only now are both sure to have their work, if they belong to two threads.
            recorder.take();
            Ok::<_, Error>(())
        });
        scoped.unwrap();
        let [first, second] = [first, second].map(|it| Call::wait(&home, &it));
        assert_eq!(recorder.take(), [first, second, Call::Synchronize(home.raw.handle)]);
    }

    #[test]
    fn other_threads_reach_a_per_thread_stream_through_the_legacy_one() {
        let (_, [stream]) = Recorder::with_streams();
        let handles = stream.device().scope(&RawStream::primary(RawStream::PER_THREAD), |scope| {
            let handle = || scope.stream().as_raw() as usize;
            Ok::<_, Error>([handle(), std::thread::scope(|it| it.spawn(handle).join().unwrap())])
        });
        assert_eq!(handles.unwrap(), [RawStream::PER_THREAD, RawStream::LEGACY]);
    }

    #[test]
    fn a_capture_that_begins_inside_a_scope_gets_no_buffer() {
        let (recorder, [stream]) = Recorder::with_streams();
        let buffer = crate::Buffer::<u8>::zeros(&stream, 1).unwrap();
        let refusal = stream.device().scope(&stream.raw, |scope| {
            recorder.capture(Some(&stream));
            let refusal = buffer.as_slice().device_ptr(scope.stream()).unwrap_err();
            recorder.capture(None);
            Ok::<_, Error>(refusal)
        });
        assert!(matches!(refusal, Ok(Error::Capturing(_))));
    }

    #[test]
    fn a_scope_leaves_a_capture_alone() {
        let (recorder, [stream]) = Recorder::with_streams();
        recorder.capture(Some(&stream));
        let scoped = stream.device().scope(&stream.raw, |_| Ok(()));
        assert!(matches!(scoped, Err(Error::Capturing(_))));
        assert_eq!(recorder.take(), []);
    }
}
