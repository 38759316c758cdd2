package testbed_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"sidereal/internal/testbed"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestNamespaceKeepsMessagesPublishedBeforeAnySubscription(t *testing.T) {
	ctx, servers := t.Context(), testbed.Shared(t)
	namespace, err := servers.NewNamespace(ctx)
	check(t, err)
	topic := namespace + "/plain"
	check(t, servers.CreateTopic(ctx, topic, 0))
	client, err := servers.Client()
	check(t, err)
	defer client.Close()

	producer, err := client.CreateProducer(pulsar.ProducerOptions{Topic: topic})
	check(t, err)
	_, err = producer.Send(ctx, &pulsar.ProducerMessage{Payload: []byte("early")})
	check(t, err)
	producer.Close()
	// With no retention, closing the ledger and trimming would drop the message.
	check(t, servers.Admin(ctx, http.MethodPut, "persistent/"+topic+"/unload", nil, nil))
	check(t, servers.Admin(ctx, http.MethodPost, "persistent/"+topic+"/trim", nil, nil))

	reader, err := client.CreateReader(pulsar.ReaderOptions{Topic: topic, StartMessageID: pulsar.EarliestMessageID()})
	check(t, err)
	defer reader.Close()
	if !reader.HasNext() {
		t.Fatal("the message was dropped")
	}
	message, err := reader.Next(ctx)
	check(t, err)
	if string(message.Payload()) != "early" || message.Index() != nil {
		t.Errorf("read %q with index %v, want \"early\" with none", message.Payload(), message.Index())
	}
}

func TestPartitionedTopicTakesTopicPolicies(t *testing.T) {
	ctx, servers := t.Context(), testbed.Shared(t)
	namespace, err := servers.NewNamespace(ctx)
	check(t, err)
	topic := namespace + "/orders"
	check(t, servers.CreateTopic(ctx, "persistent://"+topic, 3))

	var metadata struct{ Partitions int }
	check(t, servers.Admin(ctx, http.MethodGet, "persistent/"+topic+"/partitions", nil, &metadata))
	if metadata.Partitions != 3 {
		t.Errorf("got %d partitions, want 3", metadata.Partitions)
	}
	check(t, servers.Admin(ctx, http.MethodPost, "persistent/"+topic+"/messageTTL?messageTTL=60", nil, nil))
	if err := servers.CreateTopic(ctx, topic, 3); err == nil || !strings.Contains(err.Error(), "409") {
		t.Errorf("creating the topic again gave %v, want status 409", err)
	}
}

func TestBucketIsUsableWithKeysFromTheEnvironment(t *testing.T) {
	ctx, servers := t.Context(), testbed.Shared(t)
	bucket, err := servers.NewBucket(ctx)
	check(t, err)
	settings, err := config.LoadDefaultConfig(ctx)
	check(t, err)
	client := s3.NewFromConfig(settings, func(o *s3.Options) {
		o.BaseEndpoint, o.UsePathStyle = &servers.S3Endpoint, true
	})

	_, err = client.PutObject(ctx, &s3.PutObjectInput{Bucket: &bucket, Key: new("a/b"), Body: strings.NewReader("stored")})
	check(t, err)
	object, err := client.GetObject(ctx, &s3.GetObjectInput{Bucket: &bucket, Key: new("a/b")})
	check(t, err)
	defer object.Body.Close()
	body, err := io.ReadAll(object.Body)
	check(t, err)
	if string(body) != "stored" {
		t.Errorf("read %q, want \"stored\"", body)
	}
}
