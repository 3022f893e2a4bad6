//! What the controls do to one request, from its arrival to the end of its reply.

use std::sync::Arc;

use coracle_transport::Body;
use futures_util::stream;
use http::{Response, Uri};
use parking_lot::Mutex;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::{Effect, Injected, Received, State, requests::kept};
use crate::{
    Server,
    error::Result,
    http::route::{Route, Verb},
};

pub(crate) struct Visit {
    state: Arc<Mutex<State>>,
    stopping: CancellationToken,
    place: u64,
    request: Received,
    loses_reply: bool,
    watch: Option<Arc<OpenWatch>>,
}

impl Visit {
    /// Records a request, if the server has test controls.
    pub(crate) fn begin(server: &Server, uri: &Uri, route: &Route, user: &str) -> Option<Self> {
        let (state, request) = (server.controls.clone()?, Received::new(uri, route, user));
        let place = state.lock().record.push(request.clone());
        Some(Self { state, stopping: server.stopping.clone(), place, request, loses_reply: false, watch: None })
    }

    /// A create has its name in its body.
    pub(crate) fn name(&mut self, name: &str) {
        self.request.name = kept(name);
    }

    /// Applies the faults that come before the request is carried out.
    pub(crate) async fn suffer(&mut self) -> Result<()> {
        let (delays, last) = self.meet_faults();
        for fault in delays {
            if let Effect::Delay(delay) = fault.fault().effect {
                self.stopping.run_until_cancelled(timeout(delay, fault.removed())).await;
            }
        }
        if let Some(refusal) = last.as_ref().and_then(|last| last.fault().refusal(&self.request)) {
            return Err(refusal);
        }
        self.loses_reply = last.is_some();
        if self.request.verb == Verb::Watch.name() && !self.loses_reply {
            self.open_watch();
        }
        Ok(())
    }

    /// Returns the delays, and the fault that replaces the reply.
    fn meet_faults(&self) -> (Vec<Injected>, Option<Injected>) {
        let mut state = self.state.lock();
        let faults = || state.faults.iter().map(|fault| (fault.fault().effect, fault));
        let delays = faults().filter(|(effect, fault)| matches!(effect, Effect::Delay(_)) && fault.meet(&self.request));
        let delays: Vec<_> = delays.map(|(_, fault)| fault.clone()).collect();
        let mut replacing = faults().filter(|(effect, _)| !matches!(effect, Effect::Delay(_) | Effect::HeldWatches));
        let last = replacing.find(|(_, fault)| fault.meet(&self.request)).map(|(_, fault)| fault.clone());
        if let Some(entry) = state.record.get_mut(self.place) {
            entry.name.clone_from(&self.request.name);
            entry.fault = last.as_ref().or(delays.last()).map(Injected::id);
        }
        (delays, last)
    }

    fn open_watch(&mut self) {
        let (holds, cut) = Default::default();
        let watch = Arc::new(OpenWatch { request: self.request.clone(), holds, cut });
        let mut state = self.state.lock();
        state.faults.iter().for_each(|fault| watch.hold_if_due(fault));
        if let (Some(hold), Some(entry)) = (watch.holds.lock().last(), state.record.get_mut(self.place)) {
            entry.fault = Some(hold.id());
        }
        state.watches.insert(self.place, watch.clone());
        self.watch = Some(watch);
    }

    /// Records the outcome, and returns what the client gets of it.
    pub(crate) fn finish(self, response: Response<Body>) -> Response<Body> {
        if let Some(entry) = self.state.lock().record.get_mut(self.place) {
            entry.code = Some(response.status().as_u16());
        }
        match self.watch.clone() {
            // A body that fails is how a service makes its connection, or its stream, break.
            _ if self.loses_reply => {
                Response::new(Body::from_stream(stream::iter([Err("a test has made this reply get lost".into())])))
            }
            Some(watch) if response.status().is_success() => response.map(|events| self.gate(watch, events)),
            _ => response,
        }
    }

    fn gate(self, watch: Arc<OpenWatch>, events: Body) -> Body {
        Body::from_stream(stream::unfold(Some((self, watch, events)), |open| async {
            let (visit, watch, mut events) = open?;
            let next = async {
                visit.stopping.run_until_cancelled(watch.released()).await;
                let chunk = events.chunk().await;
                // A hold may have begun while the watch was waiting for this.
                visit.stopping.run_until_cancelled(watch.released()).await;
                chunk
            };
            let chunk = tokio::select! {
                biased;
                () = watch.cut.cancelled() => return Some((Err("a test has cut this watch".into()), None)),
                chunk = next => chunk.transpose()?,
            };
            Some((chunk, Some((visit, watch, events))))
        }))
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        if self.watch.is_some() {
            self.state.lock().watches.remove(&self.place);
        }
    }
}

pub(super) struct OpenWatch {
    pub(super) request: Received,
    holds: Mutex<Vec<Injected>>,
    cut: CancellationToken,
}

impl OpenWatch {
    pub(super) fn hold_if_due(&self, fault: &Injected) {
        if fault.fault().effect == Effect::HeldWatches && fault.meet(&self.request) {
            self.holds.lock().push(fault.clone());
        }
    }

    pub(super) fn cut(&self) {
        self.cut.cancel();
    }

    async fn released(&self) {
        while let Some(hold) = self.next_hold() {
            hold.removed().await;
        }
    }

    fn next_hold(&self) -> Option<Injected> {
        let mut holds = self.holds.lock();
        holds.retain(|hold| !hold.is_removed());
        holds.first().cloned()
    }
}
