package starrocks

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"sidereal/internal/fault"
	"sidereal/internal/survey"
)

// targets looks at a database's tables, through the FEs that have answered.
type targets struct {
	*sink
	hasDatabase bool
	// canLoad is set if some FE answers over HTTP.
	canLoad bool
	grants  *grants
}

// Probe tries each address on its own, where the sink would make do with any.
func (s *sink) Probe(ctx context.Context, r *survey.Report) survey.Targets {
	if r.Fail("StarRocks database "+s.Database, checkPathName("database", s.Database), "") {
		return nil
	}
	loadURLs, queryAddrs := slices.Clone(s.LoadURLs), slices.Clone(s.QueryAddrs)
	var probes sync.WaitGroup
	for i := range loadURLs {
		probes.Go(func() {
			if !s.probeLoadURL(ctx, r, loadURLs[i]) {
				loadURLs[i] = ""
			}
		})
	}
	for i := range queryAddrs {
		probes.Go(func() {
			if !s.probeQueryAddr(ctx, r, queryAddrs[i]) {
				queryAddrs[i] = ""
			}
		})
	}
	probes.Wait()
	failed := func(address string) bool { return address == "" }
	loadURLs, queryAddrs = slices.DeleteFunc(loadURLs, failed), slices.DeleteFunc(queryAddrs, failed)
	if len(queryAddrs) == 0 {
		return nil
	}
	narrowed, err := s.only(loadURLs, queryAddrs)
	if r.Fail("StarRocks", err, "") {
		return nil
	}
	t := &targets{sink: narrowed, canLoad: len(loadURLs) > 0}
	if r.Fail("StarRocks database "+s.Database, t.open(ctx, r), queryFix) {
		t.Close()
		return nil
	}
	return t
}

// only returns a sink like s with other addresses, where any are given.
func (s *sink) only(loadURLs, queryAddrs []string) (*sink, error) {
	config := s.Config
	if len(loadURLs) > 0 {
		config.LoadURLs = loadURLs
	}
	if len(queryAddrs) > 0 {
		config.QueryAddrs = queryAddrs
	}
	narrowed, err := NewSink(config)
	if err != nil {
		return nil, err
	}
	return narrowed.(*sink), nil
}

const (
	queryFix   = "make `query_url` an FE's query_port, or start the FE"
	loadFix    = "make `load_url` an FE's http_port, or start the FE"
	backendFix = "start the BEs, and let this host reach the HTTP address that each advertises (SHOW BACKENDS)"
)

func (s *sink) probeQueryAddr(ctx context.Context, r *survey.Report, address string) bool {
	subject := "StarRocks query_url " + address
	one, err := s.only(nil, []string{address})
	if err == nil {
		defer one.Close()
		err = survey.Try(ctx, r, func(ctx context.Context) error {
			_, err := one.catalog.db.query(ctx, "log in", "SELECT 1")
			return err
		})
	}
	if !r.Fail(subject, err, queryFix) {
		r.Add(survey.OK, subject, "answers, and takes the account", "")
	}
	return err == nil
}

func (s *sink) probeLoadURL(ctx context.Context, r *survey.Report, address string) bool {
	subject := "StarRocks load_url " + address
	one, err := s.only([]string{address}, nil)
	if err == nil {
		defer one.Close()
		err = survey.Try(ctx, r, func(ctx context.Context) error {
			_, err := one.state(ctx, s.LabelPrefix)
			return err
		})
	}
	if err != nil && strings.Contains(strings.ToLower(err.Error()), "unknown database") { // the job would create it
		err = nil
	}
	if !r.Fail(subject, err, loadFix) {
		r.Add(survey.OK, subject, "answers, and takes the account", "")
	}
	return err == nil
}

// open is catalog.open without creating the database.
func (t *targets) open(ctx context.Context, r *survey.Report) error {
	versions, err := t.ask(ctx, r, "SELECT current_version() AS version")
	if err != nil {
		return err
	}
	opened := &session{identities: survey.AnyIdentity{}}
	for _, row := range versions {
		opened.version = parseVersion(row["version"])
	}
	t.catalog.session.Store(opened)
	found, err := t.ask(ctx, r, "SELECT SCHEMA_NAME FROM information_schema.schemata WHERE SCHEMA_NAME = "+literal(t.Database))
	if err != nil {
		return err
	}
	if t.grants, err = t.readGrants(ctx, r); err != nil {
		return err
	}
	if t.hasDatabase = len(found) > 0; !t.hasDatabase && !t.NeverCreates {
		r.Plan(sinkName, "", "CREATE DATABASE IF NOT EXISTS "+quote(t.Database))
		t.require(r, survey.Error, "StarRocks database "+t.Database, createDatabase, "",
			"it does not exist or is hidden from the account, which may not create it")
	}
	if t.canLoad {
		t.probeBackend(ctx, r)
	}
	return nil
}

func (t *targets) ask(ctx context.Context, r *survey.Report, statement string) ([]map[string]string, error) {
	return survey.Ask(ctx, r, func(ctx context.Context) ([]map[string]string, error) {
		return t.catalog.db.query(ctx, statement, statement)
	})
}

const backendSubject = "StarRocks BE"

// probeBackend needs no table. An FE that wants one leaves the BEs to the tables' own dry loads.
func (t *targets) probeBackend(ctx context.Context, r *survey.Report) {
	err := t.dryLoad(ctx, r, "sidereal_check")
	if errors.Is(err, errNoInsert) || errors.As(err, new(*refusal)) && !strings.Contains(strings.ToLower(err.Error()), "alive") {
		r.Add(survey.Unchecked, backendSubject, "an FE names a BE only for a table that the account may load, so none is tried unless there is such a table", "")
		return
	}
	t.reportBackend(r, err)
}

func (t *targets) reportBackend(r *survey.Report, err error) {
	if !r.Fail(backendSubject, err, backendFix) {
		r.Add(survey.OK, backendSubject, "answers at the address to which an FE redirects loads", "")
	}
}

// noFormat makes a BE refuse a load by its headers, before it begins a transaction.
const noFormat = "sidereal-check"

var errNoInsert = errors.New("the account may not load the table")

// dryLoad goes the way of a load as far as nothing is written: an FE checks INSERT and redirects to a BE.
func (t *targets) dryLoad(ctx context.Context, r *survey.Report, table string) error {
	return survey.Try(ctx, r, func(ctx context.Context) error {
		answer, err := t.client.do(ctx, call{
			method: http.MethodPut, path: "/api/" + url.PathEscape(t.Database) + "/" + url.PathEscape(table) + "/_stream_load",
			header: map[string]string{"format": noFormat}, body: func() io.ReadCloser { return io.NopCloser(strings.NewReader("\n")) },
		})
		if err == nil && !strings.Contains(answer.Message, noFormat) {
			err = t.client.refused(ctx, "a load", answer)
		}
		if request, ok := errors.AsType[*url.Error](err); ok && fault.IsPassing(err) { // whose text would differ by table
			return fault.Passing(request.Err)
		} else if fault.IsSetup(err) && (strings.Contains(strings.ToLower(err.Error()), "access denied") || strings.Contains(err.Error(), "HTTP 401")) {
			return errNoInsert
		}
		return err
	})
}

func (t *targets) Close() { _ = t.sink.Close() }
