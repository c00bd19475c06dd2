package demo

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weir/weir/internal/sandbox"
	"github.com/weir/weir/internal/sandbox/fakebq"
	"github.com/weir/weir/internal/support/backoff"
)

// liveConfig follows the stage's own pipeline.
//
//go:embed live.yaml
var liveConfig string

// An incident begins after Calm and lasts for Incident, again and again.
const (
	Calm     = 90 * time.Second
	Incident = 30 * time.Second
	// past is how much of the shop's history is there at the start, so that drift and checks have something to show.
	past    = 150
	subject = "orders-for-couriers-value"
)

// Live keeps a sandbox busy, so that every part of the status page has something to show.
type Live struct {
	stage    *Stage
	sandbox  *sandbox.Sandbox
	kafka    *kgo.Client
	registry *sr.Client
	shop     shop
}

// GoLive rewrites the config with more in it, and gives the shop a past. Run must follow.
func (s *Stage) GoLive(ctx context.Context, box *sandbox.Sandbox, scratch string) (l *Live, err error) {
	l = &Live{stage: s, sandbox: box, shop: shop{random: rand.New(rand.NewPCG(1, 1))}} //nolint:gosec // made-up traffic
	own := fmt.Sprintf("    outputs: [{table: %q}]\n", s.Name)
	if s.builtIn {
		own = "    sensitive: {fields: [coupon]}\n    dead_letters: {table: weir_dead_letters}\n" +
			"    outputs: [{table: orders, allow: [coupon]}, {topic: orders-for-couriers, refresh: 1s}]\n"
		if l.registry, err = sr.NewClient(sr.URLs(box.Endpoints().Registry)); err != nil {
			return nil, err
		}
		if err := l.register(ctx, ""); err != nil {
			return nil, err
		}
	}
	text := fmt.Sprintf("%s%s    quality: {window: 5s}\n%s\nscratch: {dir: %s}\n", s.source, own, liveConfig, quotePath(scratch))
	if err := os.WriteFile(s.ConfigFile, []byte(text), 0o600); err != nil {
		return nil, err
	}
	if l.kafka, err = newProducer(box.Endpoints().Kafka); err != nil {
		return nil, err
	}
	var records []*kgo.Record
	now := time.Now()
	for ago := past; ago > 0; ago-- {
		records = append(records, l.shop.second(now.Add(-time.Duration(ago)*time.Second), ago > 60 && ago < 70, false)...)
	}
	if err := l.kafka.ProduceSync(ctx, records...).FirstErr(); err != nil {
		l.kafka.Close()
		return nil, err
	}
	return l, nil
}

// Run produces until ctx ends, with an incident after each calm.
func (l *Live) Run(ctx context.Context, calm time.Duration, onError func(error)) {
	defer l.kafka.Close()
	billing, err := kgo.NewClient(kgo.SeedBrokers(l.sandbox.Endpoints().Kafka), kgo.ConsumerGroup("billing"), kgo.ConsumeTopics(payments), kgo.DisableAutoCommit())
	if err != nil {
		onError(err)
		return
	}
	defer billing.Close()
	began := time.Now()
	inIncident := false
	for second := 0; backoff.Sleep(ctx, time.Until(began.Add(time.Duration(second)*time.Second))) == nil; second = int(time.Since(began)/time.Second) + 1 {
		var err error
		if due := time.Since(began)%(calm+Incident) >= calm; due != inIncident {
			inIncident = due
			err = l.SetTrouble(ctx, due)
		}
		records := append(l.stage.records(8+l.shop.random.IntN(5), second%120 == 20), l.shop.second(time.Now().Add(-time.Second), inIncident, true)...)
		err = errors.Join(err, l.kafka.ProduceSync(ctx, records...).FirstErr())
		if second%6 < 3 { // billing works in bursts
			billing.PollFetches(nil) //nolint:staticcheck // a nil context takes what has come, and does not wait
			err = errors.Join(err, billing.CommitUncommittedOffsets(ctx))
		}
		if err != nil && ctx.Err() == nil {
			onError(err)
		}
	}
}

// SetTrouble takes away two tables' permission, and has the couriers ask for a hidden field; or undoes that.
func (l *Live) SetTrouble(ctx context.Context, troubled bool) error {
	var faults fakebq.Faults
	if troubled {
		faults.Denials = []fakebq.Denial{{Permission: fakebq.TablesUpdateData, Table: "shop_payments"}, {Permission: fakebq.TablesUpdateData, Table: "weir_quality"}}
	}
	l.sandbox.BigQuery().SetFaults(faults)
	switch {
	case l.registry == nil:
		return nil
	case troubled:
		return l.register(ctx, "optional string coupon = 3;")
	default:
		return l.registry.DeleteSchema(ctx, subject, -1, sr.SoftDelete)
	}
}

func (l *Live) register(ctx context.Context, moreFields string) error {
	text := `syntax = "proto3"; message Delivery { string order_id = 1; int64 customer_id = 2; ` + moreFields + " }"
	_, err := l.registry.CreateSchema(ctx, subject, sr.Schema{Schema: text, Type: sr.TypeProtobuf})
	return err
}
