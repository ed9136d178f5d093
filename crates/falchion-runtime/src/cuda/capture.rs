//! The graph that a stream is being captured into.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use cudarc::driver::sys::{self, CUresult, CUstreamCaptureStatus as Status};

use super::Cuda;
use super::context::first_error;
use super::driver::{self, call, check};
use crate::backend::RawStream;
use crate::error::{Error, Result};

impl Cuda {
    /// The id of the stream's capture and its graph, or `None` if its work runs.
    ///
    /// # Safety
    /// The stream must be live.
    pub(super) unsafe fn captured(&self, stream: RawStream) -> Result<Option<(u64, sys::CUgraph)>> {
        let (mut status, mut id, mut graph) =
            (Status::CU_STREAM_CAPTURE_STATUS_NONE, 0, ptr::null_mut());
        let (info, handle) = (self.primary.driver.capture_info, stream.cu_stream());
        // SAFETY: the caller vouches for the stream, and the call writes three locals.
        let asked = self.primary.of(stream).run(|| unsafe {
            let (nodes, count) = (ptr::null_mut(), ptr::null_mut());
            let found = info(handle, &mut status, &mut id, &mut graph, nodes, count);
            check("cuStreamGetCaptureInfo", found)
        });
        match asked {
            // Work on the legacy stream would wait for a blocking stream's capture, and so ruin it.
            Err(error) if driver::is(&error, CUresult::CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) => {
                Err(Error::Capturing(
                    "use the legacy default stream, or another thread's default stream,",
                ))
            }
            asked => asked
                .map(|()| (status != Status::CU_STREAM_CAPTURE_STATUS_NONE).then_some((id, graph))),
        }
    }

    /// Hands `token` to `graph` as a user object. The driver drops it once the graph and its instances have
    /// been destroyed, and their last launch has finished.
    ///
    /// # Safety
    /// The graph must be the one that `stream` is being captured into.
    pub(super) unsafe fn retain_in(
        &self,
        (stream, graph): (RawStream, sys::CUgraph),
        token: Arc<()>,
    ) -> Result<()> {
        unsafe extern "C" fn release(token: *mut c_void) {
            // SAFETY: the driver calls this once, with the pointer from `Arc::into_raw`.
            drop(unsafe { Arc::from_raw(token.cast::<()>()) });
        }
        let (mut object, token) = (ptr::null_mut(), Arc::into_raw(token).cast_mut().cast());
        let flags = sys::CUuserObject_flags::CU_USER_OBJECT_NO_DESTRUCTOR_SYNC as u32;
        // SAFETY: the caller vouches for the graph. The object starts with one reference, which is ours.
        self.primary.of(stream).run(|| unsafe {
            call!(cuUserObjectCreate(&mut object, token, Some(release), 1, flags))
                .inspect_err(|_| release(token))?;
            let retained = call!(cuGraphRetainUserObject(graph, object, 1, 0));
            first_error(retained, call!(cuUserObjectRelease(object, 1)))
        })
    }
}
