package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"sidereal/internal/testbed/demo/rig"
	"sidereal/internal/testbed/standin"
)

const (
	floorContestant     = "floor"
	starRocksContestant = "sidereal-starrocks"
	queryContestant     = "sidereal-query"
	changelogContestant = "sidereal-changelog"
	mirrorContestant    = "sidereal-mirror"
	lakeContestant      = "sidereal-lake"

	// statsPatience covers the broker's handling of acknowledgements that were sent before the contestant exited.
	statsPatience = 5 * time.Second
)

// contestant is a way to drain a backlog.
type contestant struct {
	name  string
	drain drain
}

// drain measures one process, which reads from the start under a subscription derived from runName.
// It fails unless everything arrived and was acknowledged.
type drain func(h *harness, ctx context.Context, b backlog, runName string) (usage, error)

var contestants = []contestant{
	{floorContestant, (*harness).drainToNowhere},
	{starRocksContestant, drainToStarRocks(rig.Pipeline{})},
	{queryContestant, drainToStarRocks(rig.Pipeline{Select: querySelect, Where: queryWhere})},
	{changelogContestant, drainToLake(rig.Pipeline{NoMirror: true})},
	{mirrorContestant, drainToLake(rig.Pipeline{NoChangelog: true})},
	{lakeContestant, drainToLake(rig.Pipeline{})},
}

func (h *harness) drainToNowhere(ctx context.Context, b backlog, runName string) (usage, error) {
	var printed strings.Builder
	cost, err := h.measure(ctx, &printed, slices.Concat([]string{
		h.Program("floor"), "-url", h.Servers.PulsarURL, "-topic", b.topic.Name,
		"-subscription", runName, "-count", strconv.FormatInt(b.events(), 10),
	}, h.floorFlags)...)
	if err != nil {
		return cost, err
	}
	received, err := strconv.ParseInt(strings.TrimSpace(printed.String()), 10, 64)
	if err != nil {
		return cost, fmt.Errorf("read the floor's count: %w", err)
	}
	return cost, errors.Join(b.checkPayloadBytes(received), b.topic.AwaitAcknowledged(ctx, runName, statsPatience))
}

// drainToStarRocks runs a pipeline's query, if it has one.
func drainToStarRocks(query rig.Pipeline) drain {
	return func(h *harness, ctx context.Context, b backlog, runName string) (usage, error) {
		server, err := standin.Start(standin.Options{DiscardRows: true})
		if err != nil {
			return usage{}, err
		}
		defer server.Close()
		pipeline := query
		pipeline.Name, pipeline.Topic, pipeline.StarRocks = runName, b.topic, server
		cost, err := h.catchUp(ctx, pipeline, pipeline.StarRocksSubscription())
		if err != nil {
			return cost, err
		}
		return cost, b.checkLoadedRows(server.LoadedRows(rig.Database, rig.Table))
	}
}

// drainToLake keeps the tables that a pipeline does not switch off.
func drainToLake(tables rig.Pipeline) drain {
	return func(h *harness, ctx context.Context, b backlog, runName string) (cost usage, err error) {
		lake, err := h.NewLake(ctx)
		if err != nil {
			return cost, err
		}
		defer func() { err = errors.Join(err, lake.Delete()) }()
		pipeline := tables
		pipeline.Name, pipeline.Topic, pipeline.Lake = runName, b.topic, lake
		cost, err = h.catchUp(ctx, pipeline, pipeline.LakeSubscription())
		if err == nil && !pipeline.NoMirror {
			err = checkMirror(ctx, lake, b.final)
		}
		if err != nil || pipeline.NoChangelog {
			return cost, err
		}
		rowsByKind := map[string]int64{}
		if err := lake.Scan(ctx, []string{rig.KindColumn}, func(row rig.Row) { rowsByKind[row[rig.KindColumn]]++ }); err != nil {
			return cost, err
		}
		return cost, b.checkChangelog(rowsByKind)
	}
}

// catchUp measures sidereal at its default settings but for the flags, and checks that it leaves no backlog.
func (h *harness) catchUp(ctx context.Context, pipeline rig.Pipeline, subscription string, flags ...string) (usage, error) {
	config, err := h.WriteConfig(pipeline)
	if err != nil {
		return usage{}, err
	}
	cost, err := h.measure(ctx, nil, append([]string{h.Binary(), "run", "--until-caught-up", config}, flags...)...)
	if err != nil {
		return cost, err
	}
	return cost, pipeline.Topic.AwaitAcknowledged(ctx, subscription, statsPatience)
}
