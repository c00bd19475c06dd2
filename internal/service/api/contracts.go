package api

import (
	"slices"

	"github.com/weir/weir/internal/pipeline/convert"
	"github.com/weir/weir/internal/service"
	"github.com/weir/weir/quality"
)

var contractBreached = define(gauge, "contract_breached",
	"1 while a contract's threshold or latency is not met, in the newest window that has settled.", "pipeline", "topic", "rule")

// emitContract leaves out a threshold that cannot be evaluated, so that it never looks met.
func (e emitter) emitContract(p *service.Pipeline, h quality.Health) {
	object := p.Config().Quality.Terms.For(h.Topic, p.Name())
	if object == nil {
		return
	}
	breaches := map[string]bool{}
	for _, latency := range object.Latencies {
		breaches[latency.Rule()] = h.AgeSeconds > latency.Limit.Seconds() || h.Settled != nil && h.Settled.Failed(latency.Rule()) > 0
	}
	unevaluated := p.Unevaluated()
	for _, check := range object.Thresholds() {
		if h.Settled != nil && check.IsMeasured() && !slices.ContainsFunc(unevaluated, func(u convert.Unevaluated) bool { return u.Rule == check.Rule }) {
			breaches[check.Rule] = !check.Allows(h.Settled.Failed(check.Rule), h.Settled.Records)
		}
	}
	for rule, isBreached := range breaches {
		e.emit(contractBreached, map[bool]float64{true: 1}[isBreached], p.Name(), h.Topic, rule)
	}
}
