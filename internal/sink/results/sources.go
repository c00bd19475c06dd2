package results

// This file lets the sources of results come and go while the hub runs.

// SetSources takes the pipelines, checks and watches of another config. They may name only the destinations that the hub was made with.
func (h *Hub) SetSources(config Config) {
	h.sourcesMu.Lock()
	defer h.sourcesMu.Unlock()
	h.config.Pipelines = config.Pipelines
	h.config.Checks = config.Checks
	h.config.Watches = config.Watches
}

// Forget drops what the API shows of a name, in some kinds.
func (h *Hub) Forget(name string, kinds ...Kind) {
	s := &h.store
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, kind := range kinds {
		if shelf := s.shelves[kind]; shelf != nil && shelf.byName[name] != nil {
			s.charge(shelf, shelf.byName[name], -shelf.byName[name].bytes)
			delete(shelf.byName, name)
		}
	}
}

// ReadAgain has each results topic read from its start once more, so that a new source or listener gets its history.
func (h *Hub) ReadAgain() {
	for _, q := range h.queues {
		if q.reader != nil {
			q.reader.again.Store(true)
		}
	}
}
