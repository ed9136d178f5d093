//! Which streams and graphs use a piece of memory, so that the next use can wait for them.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::device::Device;
use crate::error::{Error, Result};
use crate::graph::Graph;
use crate::history::History;
use crate::stream::Stream;

/// Using memory on one of Falchion's own streams only, as most programs do, never reaches the driver.
#[derive(Debug)]
pub(crate) struct Usage {
    pub device: Device,
    origin: Origin,
    users: Mutex<Users>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Origin {
    /// Falchion allocated it, and every context of the device can reach it.
    Own,
    /// Another library lent it, in this [address space](crate::backend::RawStream::address_space). That
    /// library answers for it in its graphs.
    Lent(Option<u64>),
}

#[derive(Debug)]
struct Users {
    /// The stream that wrote last, then those that have read since.
    streams: Vec<Arc<History>>,
    /// The graphs that use it in each replay, and whether each writes it.
    graphs: Vec<(Graph, bool)>,
}

impl Usage {
    pub fn written_on(stream: &Stream) -> Self {
        let users = Users { streams: vec![Arc::clone(&stream.history)], graphs: Vec::new() };
        Self { device: stream.device().clone(), origin: Origin::Own, users: Mutex::new(users) }
    }

    pub fn lent_on(stream: &Stream) -> Self {
        Self { origin: Origin::Lent(stream.raw.address_space()), ..Self::written_on(stream) }
    }

    /// The usage of memory that nothing but `graph` has used.
    pub fn written_by(graph: Graph, device: &Device) -> Self {
        let users = Users { streams: Vec::new(), graphs: vec![(graph, true)] };
        Self { device: device.clone(), origin: Origin::Own, users: Mutex::new(users) }
    }

    /// Moves its record out, for an owner that is being dropped.
    pub fn take(&mut self) -> Self {
        let nobody = Users { streams: Vec::new(), graphs: Vec::new() };
        let users = std::mem::replace(&mut self.users, Mutex::new(nobody));
        Self { device: self.device.clone(), origin: self.origin, users }
    }

    /// Orders `stream` after the last write.
    pub fn read_on(&self, stream: &Stream) -> Result<()> {
        let Some(mut users) = self.order_with_graphs(stream, false)? else { return Ok(()) };
        let streams = &mut users.streams;
        if !streams.iter().any(|known| stream.has(known)) && stream.capture_id()?.is_none() {
            stream.wait_for(&streams[0])?;
            // This stream stands in for readers that have been dropped, so the list stays short.
            while let Some(gone) = (1..streams.len()).find(|&reader| streams[reader].is_closed()) {
                stream.wait_for(&streams[gone])?;
                streams.swap_remove(gone);
            }
            streams.push(Arc::clone(&stream.history));
        }
        Ok(())
    }

    /// Orders `stream` after every earlier use, and forgets those uses. So their work must have been queued.
    pub fn write_on(&self, stream: &Stream) -> Result<()> {
        let Some(mut users) = self.order_with_graphs(stream, true)? else { return Ok(()) };
        let streams = &mut users.streams;
        if !streams.iter().all(|known| stream.has(known)) && stream.capture_id()?.is_none() {
            streams.iter().try_for_each(|known| stream.wait_for(known))?;
            streams.clear();
            streams.push(Arc::clone(&stream.history));
        }
        Ok(())
    }

    /// Whether freeing it must wait until a graph is gone.
    pub fn is_held_by_a_graph(&self) -> bool {
        let users = self.users();
        users.graphs.iter().any(|(graph, _)| graph.is_alive())
            || users.streams.iter().any(|known| known.is_behind_a_graph())
    }

    /// Returns the users, unless the use goes into a graph that is followed, and so is fully dealt with.
    fn order_with_graphs(
        &self,
        stream: &Stream,
        writes: bool,
    ) -> Result<Option<MutexGuard<'_, Users>>> {
        if *stream.device() != self.device {
            return Err(Error::WrongDevice("buffer"));
        }
        if matches!(self.origin, Origin::Lent(space) if space != stream.raw.address_space()) {
            return Err(Error::WrongDevice("buffer"));
        }
        let mut users = self.users();
        if self.origin != Origin::Own {
            return Ok(Some(users));
        }
        users.graphs.retain(|(graph, _)| graph.is_alive());
        if let Some(id) = stream.followed_capture()? {
            return users.add_graph(stream, id, writes).map(|()| None);
        }
        for graph in users.conflicting_graphs(writes) {
            if stream.capture_id()?.is_none() {
                stream.take_turns_with(graph)?;
            }
        }
        Ok(Some(users))
    }

    fn users(&self) -> MutexGuard<'_, Users> {
        self.users.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Users {
    /// Records a use in the capture `id` of `stream`. A graph cannot wait for work outside it, so the
    /// host waits for the conflicting uses on other streams.
    fn add_graph(&mut self, stream: &Stream, id: u64, writes: bool) -> Result<()> {
        if self.graphs.iter().any(|(graph, written)| graph.id == id && *written >= writes) {
            return Ok(());
        }
        if self.conflicting_graphs(writes).any(|other| other.id != id && other.stream != stream.raw)
        {
            return Err(Error::SharedByGraphs);
        }
        for known in self.streams.iter().take(if writes { usize::MAX } else { 1 }) {
            // SAFETY: the handle lives as long as `stream`.
            unsafe { known.precede(stream.raw, true) }?;
        }
        self.graphs.push((stream.graph(id)?, writes));
        Ok(())
    }

    fn conflicting_graphs(&self, writes: bool) -> impl Iterator<Item = &Graph> {
        self.graphs.iter().filter(move |(_, written)| writes || *written).map(|(graph, _)| graph)
    }
}

#[cfg(test)]
mod tests;
