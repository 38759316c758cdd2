package ingest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"

	"sidereal/cdc"
	"sidereal/internal/fault"
	"sidereal/internal/pulse"
)

const (
	// letterSubscription pins the letters that are not released.
	letterSubscription = namePrefix + "letters"
	// letterPartBytes is the most of a letter in one message. The client's own chunks would not do: the
	// address of a letter lists its entries, so that the admin API can fetch them with no reading of others.
	letterPartBytes = 512 << 10
)

func (s *pulsarSource) letterTopic() string { return cmp.Or(s.LetterTopic, s.ownTopic(letterSuffix)) }

func (s *pulsarSource) Originals(ctx context.Context, partition *cdc.Partition, at []cdc.Position, take func(cdc.Position, *cdc.Original) error) error {
	var delivered []cdc.Position
	for _, position := range at {
		if position.Proof != emptyProof {
			delivered = append(delivered, position)
		} else if original, err := s.emptyOriginal(ctx, partition, position); err != nil {
			return err
		} else if err := take(position, original); err != nil {
			return err
		}
	}
	if at = delivered; len(at) == 0 {
		return nil
	}
	_, acknowledged, err := (&cursor{source: s, partition: partition}).look(ctx)
	if err != nil {
		return err
	} else if at[0].Compare(acknowledged) <= 0 {
		return fmt.Errorf("%s: Pulsar dropped the message before it could be stored as a dead letter", partition.Locate(at[0]))
	}
	// A position does not say where a chunked message begins, but no chunk of it is acknowledged.
	return s.peek(ctx, partition.Name, acknowledged, func(found cdc.Position, message pulsar.Message) (bool, error) {
		wanted := at[0]
		if order := found.Compare(wanted); order < 0 {
			return true, nil
		} else if order > 0 {
			return false, fault.Passing(fmt.Errorf("%s was not delivered", partition.Locate(wanted)))
		}
		at = at[1:]
		original := &cdc.Original{
			Key: []byte(message.Key()), OrderingKey: []byte(message.OrderingKey()), Payload: message.Payload(),
			Properties: message.Properties(), SchemaVersion: message.SchemaVersion(),
			PublishTime: message.PublishTime().UnixMilli(), EventTime: max(0, message.EventTime().UnixMilli()),
		}
		if s.Envelopes || s.Verbatim {
			e, publishTime, err := openEnvelope(message, wanted)
			if err != nil {
				return false, fmt.Errorf("%s: %w", partition.Locate(wanted), err)
			}
			original.KeyIsBase64, original.NullPayload, original.BatchSize = e.KeyIsBase64, e.NullPayload, e.BatchSize
			original.Key, original.Producer, original.SequenceID = e.Key, e.Producer, e.SequenceID
			if original.EmptyKey = e.Key != nil && len(e.Key) == 0; s.Verbatim {
				// The client's times overflow after the year 2262, which one in microseconds is.
				original.PropertyList, original.PublishTime, original.EventTime = e.Properties, publishTime, *cmp.Or(e.EventTime, new(int64))
			}
		}
		return len(at) > 0, take(wanted, original)
	})
}

func (s *pulsarSource) Revive(ctx context.Context, partition *cdc.Partition, at cdc.Position, original *cdc.Original) (*cdc.Message, error) {
	return (&pulsarReader{source: s}).convert(ctx, &cursor{source: s, partition: partition, taken: at}, revived{original})
}

// content is what a reader takes from a message.
type content interface {
	Key() string
	OrderingKey() string
	Payload() []byte
	Properties() map[string]string
	SchemaVersion() []byte
	PublishTime() time.Time
	EventTime() time.Time
}

type revived struct{ original *cdc.Original }

func (r revived) Key() string                   { return string(r.original.Key) }
func (r revived) OrderingKey() string           { return string(r.original.OrderingKey) }
func (r revived) Payload() []byte               { return r.original.Payload }
func (r revived) Properties() map[string]string { return r.original.Properties }
func (r revived) SchemaVersion() []byte         { return r.original.SchemaVersion }
func (r revived) PublishTime() time.Time        { return time.UnixMilli(r.original.PublishTime) }
func (r revived) EventTime() time.Time          { return time.UnixMilli(r.original.EventTime) }

func (s *pulsarSource) OpenLetters(ctx context.Context) error {
	if err := s.createTopic(ctx, s.letterTopic()); err != nil {
		return err
	}
	// A consumer creates the subscription in one step. The admin API takes two, and may leave it past the open letters.
	consumer, err := s.subscribeToLetters(ctx, s.letterTopic())
	if err == nil {
		within(closeTimeout, consumer.Close)
	}
	return err
}

// subscribeToLetters allows for jobs that share the topic. The broker takes acknowledgements from any Failover consumer.
func (s *pulsarSource) subscribeToLetters(ctx context.Context, topic string) (pulsar.Consumer, error) {
	consumer, err := acquire(ctx, func() (pulsar.Consumer, error) {
		return s.client.Subscribe(pulsar.ConsumerOptions{
			Topic: topic, SubscriptionName: letterSubscription, Type: pulsar.Failover, ReceiverQueueSize: 1,
			SubscriptionInitialPosition: pulsar.SubscriptionPositionEarliest, AckWithResponse: true,
		})
	})
	if err != nil {
		return nil, classify(fmt.Errorf("subscribe to %s: %w", topic, err))
	}
	return consumer, nil
}

// letterProducer is made when it is first needed, and again after a failure.
type letterProducer struct {
	sync.Mutex
	producer pulsar.Producer
}

// StoreLetter returns the topic and each part's ledger:entry, with spaces between.
func (s *pulsarSource) StoreLetter(ctx context.Context, id string, letter []byte) (address string, err error) {
	// Somebody may have deleted the subscription, and without it the broker trims the topic.
	if err := s.OpenLetters(ctx); err != nil {
		return "", err
	}
	defer pulse.Wait(ctx)() // each of those before it has its time limit
	s.letters.Lock()
	defer s.letters.Unlock()
	if address, err = s.sendLetter(ctx, id, letter); err == nil {
		return address, nil
	}
	if s.letters.producer != nil {
		within(closeTimeout, s.letters.producer.Close)
		s.letters.producer = nil
	}
	return "", classify(fmt.Errorf("write to %s: %w", s.letterTopic(), err))
}

func (s *pulsarSource) sendLetter(ctx context.Context, id string, letter []byte) (address string, err error) {
	address = s.letterTopic()
	if s.letters.producer == nil {
		producer, err := acquire(ctx, func() (pulsar.Producer, error) {
			return s.client.CreateProducer(pulsar.ProducerOptions{Topic: s.letterTopic(), DisableBatching: true})
		})
		if err != nil {
			return "", err
		}
		s.letters.producer = producer
	}
	parts := slices.Collect(slices.Chunk(letter, letterPartBytes))
	for i, part := range parts {
		stored, err := publish(ctx, s.letters.producer, &pulsar.ProducerMessage{
			Key: id, Payload: part, Properties: map[string]string{"job": s.Job, "part": strconv.Itoa(i + 1), "parts": strconv.Itoa(len(parts))},
		})
		if err != nil {
			return "", err
		}
		if stored.EntryID() < 0 { // the broker's de-duplication does not say where the first copy is
			return "", errors.New("the receipt of a part was lost")
		}
		address += fmt.Sprintf(" %d:%d", stored.LedgerID(), stored.EntryID())
	}
	return address, nil
}

func parseLetterAddress(address string) (topic string, parts []entryPosition, err error) {
	fields := strings.Split(address, " ")
	parts = make([]entryPosition, len(fields)-1)
	for i := range parts {
		err = errors.Join(err, parts[i].UnmarshalText([]byte(fields[i+1])))
	}
	return fields[0], parts, err
}

func (s *pulsarSource) LoadLetter(ctx context.Context, address string) ([]byte, error) {
	topic, parts, err := parseLetterAddress(address)
	if err != nil {
		return nil, err
	}
	var letter bytes.Buffer
	for _, part := range parts {
		response, err := s.admin.send(ctx, http.MethodGet, fmt.Sprintf("%s/ledger/%d/entry/%d", topicPath(topic), part.Ledger, part.Entry), nil)
		if errors.Is(err, errNotFound) {
			return nil, fmt.Errorf("topic %s no longer has the letter (%w)", topic, err)
		} else if err != nil {
			return nil, err
		}
		_, err = io.Copy(&letter, response.Body)
		if err := errors.Join(err, response.Body.Close()); err != nil {
			return nil, fault.Passing(err)
		}
	}
	return letter.Bytes(), nil
}

func (s *pulsarSource) ReleaseLetter(ctx context.Context, address string) error {
	topic, parts, err := parseLetterAddress(address)
	if err != nil {
		return err
	}
	consumer, err := s.subscribeToLetters(ctx, topic)
	if err != nil {
		return err
	}
	defer within(closeTimeout, consumer.Close)
	for _, part := range parts {
		if err := await(ctx, func() error { return consumer.AckID(pulsar.NewMessageID(part.Ledger, part.Entry, -1, 0)) }); err != nil {
			return classify(err)
		}
	}
	return nil
}
