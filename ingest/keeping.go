package ingest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"sidereal/cdc"
	"sidereal/internal/fault"
	"sidereal/internal/survey"
)

// hazard is a policy by which Pulsar drops what a job still needs.
type hazard struct {
	// what continues "Pulsar".
	what string
	// verb and flags make the command of pulsar-admin that lifts it.
	verb, flags string
}

// hazardReader returns the hazards in the policy at a path.
type hazardReader func(ctx context.Context, r *survey.Report, a *admin, path string) ([]hazard, error)

const ttlPolicy, quotaPolicy, setTTL = "messageTTL", "backlogQuotaMap", "set-message-ttl"

// hazardReaders are by the name that a policy has under both topics and namespaces.
var hazardReaders = map[string]hazardReader{
	ttlPolicy: judging(func(seconds int64) (found []hazard) {
		if seconds > 0 {
			found = append(found, hazard{fmt.Sprint("drops messages after a TTL of ", time.Duration(seconds)*time.Second), setTTL, "--messageTTL 0"})
		}
		return found
	}),
	"subscriptionExpirationTime": judging(func(minutes int64) (found []hazard) {
		if minutes > 0 {
			found = append(found, hazard{fmt.Sprint("deletes a subscription that is unused for ", time.Duration(minutes)*time.Minute),
				"set-subscription-expiration-time", "--time 0"})
		}
		return found
	}),
	quotaPolicy: judging(evictions),
	// The default mode spares a topic with a subscription, which a job always leaves.
	"inactiveTopicPolicies": judging(func(policy struct {
		DeleteWhileInactive        bool
		InactiveTopicDeleteMode    string
		MaxInactiveDurationSeconds int64
	},
	) (found []hazard) {
		if policy.DeleteWhileInactive && policy.InactiveTopicDeleteMode == "delete_when_subscriptions_caught_up" {
			found = append(found, hazard{
				fmt.Sprint("deletes a topic, with its subscriptions, that is read to its end and idle for ", time.Duration(policy.MaxInactiveDurationSeconds)*time.Second),
				"set-inactive-topic-policies",
				fmt.Sprintf("--enable-delete-while-inactive --max-inactive-duration %ds --delete-mode delete_when_no_subscriptions", policy.MaxInactiveDurationSeconds),
			})
		}
		return found
	}),
}

// backlogQuotas are by their type, of which each heeds one of the limits.
type backlogQuotas map[string]struct {
	LimitSize, LimitTime int64
	Policy               string
}

func evictions(quotas backlogQuotas) (found []hazard) {
	const evicts, holds = "consumer_backlog_eviction", " --policy producer_request_hold"
	if quota := quotas["destination_storage"]; quota.Policy == evicts && quota.LimitSize > 0 {
		found = append(found, hazard{fmt.Sprintf("evicts a backlog of over %d bytes", quota.LimitSize),
			"set-backlog-quota", fmt.Sprint("--limit ", quota.LimitSize, holds)})
	}
	if quota := quotas["message_age"]; quota.Policy == evicts && quota.LimitTime > 0 {
		found = append(found, hazard{fmt.Sprint("evicts a backlog that is older than ", time.Duration(quota.LimitTime)*time.Second),
			"set-backlog-quota", fmt.Sprint("--type message_age --limitTime ", quota.LimitTime, holds)})
	}
	return found
}

// unlessUnset drops the error for an empty reply, which is that for a policy that is not set.
func unlessUnset(err error) error {
	if errors.Is(err, io.EOF) && !errors.As(err, new(*url.Error)) { // and no lost connection
		return nil
	}
	return err
}

// judging makes a hazardReader. A policy that is not set reads as the zero value.
func judging[Policy any](judge func(Policy) []hazard) hazardReader {
	return func(ctx context.Context, r *survey.Report, a *admin, path string) ([]hazard, error) {
		policy, err := askAdmin[Policy](ctx, r, a, path)
		return judge(policy), unlessUnset(err)
	}
}

const (
	losesMessages = ", so the job can lose messages that it has not read, or its place"
	losesOwn      = ", so the job can lose its commit log or its dead letters"
)

func (s *pulsarSource) CheckKeeping(ctx context.Context, r *survey.Report, topics []string) {
	own, listErr := s.surveyOwnTopics(ctx, r)
	if fault.IsPassing(listErr) {
		r.Fail(s.adminSubject(), listErr, adminFix)
		return
	}
	hasLog := slices.ContainsFunc(own, func(topic string) bool { return strings.HasSuffix(topic, logSuffix) })
	s.checkRole(ctx, r, hasLog || listErr != nil)
	var stalled atomic.Bool
	isLate := func() bool { return ctx.Err() != nil || stalled.Load() }
	var calls errgroup.Group
	calls.SetLimit(parallelCalls)
	check := func(subject string, find func(policy string, read hazardReader) error) {
		for policy, read := range hazardReaders {
			calls.Go(func() error {
				err := context.DeadlineExceeded
				if !isLate() {
					err = find(policy, read)
				}
				if errors.As(err, new(survey.NoAnswer)) {
					stalled.Store(true)
					r.Fail(s.adminSubject(), fault.Passing(survey.NoAnswer(r.Patience)), adminFix)
				}
				reportUnread(r, "the policies of "+subject, err, isLate())
				return nil
			})
		}
	}
	if !hasLog {
		subject := "topic " + s.logTopic("")
		check(subject, func(policy string, read hazardReader) error {
			if policy == ttlPolicy { // the job exempts its own topics as it creates them
				return nil
			}
			return s.reportInherited(ctx, r, subject, s.Namespace, policy, read, losesOwn)
		})
	}
	for i, topic := range slices.Concat(own, topics) {
		loss := losesMessages
		if i < len(own) {
			loss = losesOwn
		}
		check("topic "+topic, func(policy string, read hazardReader) error {
			return s.reportApplied(ctx, r, topic, policy, read, loss)
		})
	}
	_ = calls.Wait()
}

func reportUnread(r *survey.Report, subject string, err error, late bool) {
	const fix = "have an admin look for a TTL, backlog eviction, subscription expiry and the deletion of inactive topics"
	switch {
	case err == nil:
	case errors.Is(err, errDenied):
		r.Add(survey.Unchecked, subject, "Pulsar shows them only to a tenant's admin", fix)
	case late:
		r.OutOfTime(subject)
	default:
		r.Add(survey.Unchecked, subject, "Pulsar does not say what is in force, as where topic policies are off; only the namespace's own were read", fix)
	}
}

// surveyOwnTopics lists the job's commit logs and topics of dead letters, as far as they exist.
func (s *pulsarSource) surveyOwnTopics(ctx context.Context, r *survey.Report) (own []string, err error) {
	all, err := s.namespaceTopics(ctx, r)
	for _, topic := range all {
		if topic == s.logTopic("") || topic == s.ownTopic(letterSuffix) || strings.HasPrefix(topic, s.ownTopic(".")) && strings.HasSuffix(topic, logSuffix) {
			own = append(own, topic)
		}
	}
	if s.LetterTopic != "" {
		if metadata, err := askAdmin[struct{ Partitions int }](ctx, r, s.admin, topicPath(s.LetterTopic)+"/partitions"); metadata.Partitions > 0 {
			r.Add(survey.Error, "topic "+s.LetterTopic, "it has partitions, and dead letters need a topic with none", "choose another `dead_letters.topic`")
		} else if err == nil {
			own = append(own, s.LetterTopic)
		}
	}
	return own, err
}

// checkRole goes by the namespace's permissions, which Pulsar shows only to those who may do anything in it.
func (s *pulsarSource) checkRole(ctx context.Context, r *survey.Report, hasLog bool) {
	subject := "namespace " + s.Namespace
	switch _, err := askAdmin[any](ctx, r, s.admin, "namespaces/"+topicName(s.Namespace)+"/permissions"); {
	case err == nil:
		r.Add(survey.OK, subject, "the job may create its own topics, and write to them", "")
	case !errors.Is(err, errDenied):
		r.Fail(s.adminSubject(), err, adminFix)
	case hasLog:
		r.Add(survey.Unchecked, subject, "the role is no admin, so only writing would show whether it may produce to the job's own topics", grantCommand(s.Namespace))
	default:
		r.Add(survey.Unchecked, subject, "the role is no admin, so only writing would show whether it may create the job's own topics, and produce to them",
			"have an admin create them and grant the role produce and consume, as docs/security.md lists")
	}
}

// reportApplied reports the hazards in force on a topic, each with the command for the level that it comes from.
func (s *pulsarSource) reportApplied(ctx context.Context, r *survey.Report, topic, policy string, read hazardReader, loss string) error {
	path, namespace := topicPath(cdc.TopicOf(topic))+"/"+policy, namespaceOf(topic)
	applied, err := read(ctx, r, s.admin, path+"?applied=true")
	if err != nil && !errors.As(err, new(survey.NoAnswer)) { // as on a broker without topic policies
		return errors.Join(err, s.reportInherited(ctx, r, "topic "+topic, namespace, policy, read, loss))
	} else if len(applied) == 0 {
		return err
	}
	own, err := read(ctx, r, s.admin, path)
	for _, h := range applied {
		if slices.Contains(own, h) {
			h.report(r, "topic "+topic, loss, "topicPolicies", topic)
		} else {
			h.report(r, "topic "+topic, loss, "namespaces", namespace)
		}
	}
	return err
}

func (s *pulsarSource) reportInherited(ctx context.Context, r *survey.Report, subject, namespace, policy string, read hazardReader, loss string) error {
	found, err := read(ctx, r, s.admin, "namespaces/"+topicName(namespace)+"/"+policy)
	for _, h := range found {
		h.report(r, subject, loss, "namespaces", namespace)
	}
	return err
}

func (h hazard) report(r *survey.Report, subject, loss, level, name string) {
	command := strings.Join([]string{"pulsar-admin", level, h.verb, shellWord(name), h.flags}, " ")
	if level == "topicPolicies" && h.verb == setTTL { // where a TTL of 0 is not documented
		command = "pulsar-admin topicPolicies remove-message-ttl " + shellWord(name)
	}
	r.Add(survey.Warning, subject, "Pulsar "+h.what+loss, command)
}

var plainShellWord = regexp.MustCompile(`^\w[-\w./:=]*$`)

// shellWord quotes a name in a command that the operator will paste.
func shellWord(name string) string {
	if plainShellWord.MatchString(name) {
		return name
	}
	return "'" + strings.ReplaceAll(name, "'", `'\''`) + "'"
}
