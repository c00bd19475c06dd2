package plan

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/pipeline/convert"
	"github.com/weir/weir/internal/sink/table"
)

// registeredBesideFile returns the registered schemas of a pipeline that has one of its own. A framed record is still read by those.
func registeredBesideFile(ctx context.Context, d *convert.Definition, topics []string) (all []convert.KnownSchema, err error) {
	if d.Config.Schema == nil || len(d.Select(convert.IsTable)) == 0 {
		return nil, nil
	}
	for _, topic := range topics {
		registered, err := d.Registered(ctx, topic)
		if err != nil {
			return nil, err
		}
		if err := d.FindVersions(ctx, topic, registered); err != nil {
			return nil, err
		}
		all = append(all, slices.DeleteFunc(registered, isSecondary)...)
	}
	return all, nil
}

func isSecondary(s convert.KnownSchema) bool { return s.Secondary }

// schemasByOutput returns the schemas that each output must be ready for: those that are
// declared, and those of the newest records that pass its filter.
func schemasByOutput(ctx context.Context, d *convert.Definition, topics []string, tables *table.Client) ([][]convert.KnownSchema, error) {
	byOutput := make([][]convert.KnownSchema, len(d.Outputs))
	for _, topic := range topics {
		declared, err := d.Declared(ctx, topic)
		if err != nil {
			return nil, err
		}
		sampled := make([][]convert.KnownSchema, len(d.Outputs))
		// Records are read only where they can tell more, so that a team's CI needs no access to them.
		if len(declared) == 0 || slices.ContainsFunc(declared, isSecondary) {
			if sampled, err = sampleSchemas(ctx, d, topic, tables); err != nil {
				return nil, err
			}
		}
		if err := d.FindVersions(ctx, topic, append([][]convert.KnownSchema{declared}, sampled...)...); err != nil {
			return nil, err
		}
		for i, seen := range sampled {
			for _, known := range declared {
				isSeen := slices.ContainsFunc(seen, func(s convert.KnownSchema) bool { return s.Name() == known.Name() })
				if isSeen || len(seen) == 0 && !known.Secondary {
					byOutput[i] = append(byOutput[i], known)
				}
			}
			byOutput[i] = append(byOutput[i], seen...)
		}
	}
	var all []*descriptor.Schema
	for _, known := range slices.Concat(byOutput...) {
		all = append(all, known.Schema)
	}
	for _, schemas := range byOutput {
		if len(schemas) > 0 {
			return byOutput, d.RequirePaths(ctx, schemas[len(schemas)-1].Schema, all...)
		}
	}
	return byOutput, nil
}

// sampleSchemas returns, for each output, the schemas of the topic's newest records that it does not skip.
func sampleSchemas(ctx context.Context, d *convert.Definition, topic string, tables *table.Client) ([][]convert.KnownSchema, error) {
	records, err := newest(ctx, d.Source, topic)
	if err != nil {
		return nil, err
	}
	converter := convert.New(d.Source, d.Outputs, tables, convert.Options{})
	origin := convert.Origin{Topic: topic, Received: time.Now(), Sample: convert.SampleOf(records)}
	byOutput := make([][]convert.KnownSchema, len(d.Outputs))
	for _, record := range records {
		origin.Partition = record.Partition
		conversion := converter.Begin(origin)
		var decisions []convert.Decision
		err := fault.Persist(ctx, func() (err error) {
			decisions, err = conversion.Decide(ctx, nil, &record.Record)
			return err
		})
		known := convert.KnownSchema{Schema: conversion.Schema(), Origin: "the newest records of " + topic}
		conversion.End()
		if err != nil {
			return nil, fmt.Errorf("decode %s/%d offset %d: %w", topic, record.Partition, record.Offset, err)
		}
		isKnown := func(other convert.KnownSchema) bool { return other.Schema == known.Schema }
		for i, decision := range decisions {
			if known.Schema != nil && decision.Verdict != convert.Filtered && !slices.ContainsFunc(byOutput[i], isKnown) {
				byOutput[i] = append(byOutput[i], known)
			}
		}
	}
	return byOutput, nil
}
