package store

import (
	"context"
	"errors"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/smithy-go/logging"

	"sidereal/internal/fault"
	"sidereal/internal/tlsclient"
)

// AWS is the region and the chain of credentials that S3 and the catalogs share.
type AWS struct {
	Config aws.Config
	keys   *markedCredentials
}

// NewAWS reads the settings and the SDK's environment. It sends no request.
func NewAWS(ctx context.Context, settings S3Config) (*AWS, error) {
	if (settings.AccessKey == "") != (settings.SecretKey == "") {
		return nil, fault.Setupf("give both the S3 access key and the secret key, or neither to use the AWS environment")
	}
	shared, err := loadAWSConfig(ctx, settings)
	if err != nil {
		return nil, fault.Setupf("reading the AWS settings: %w; correct `s3.profile`, the AWS_* variables or the shared config file", err)
	}
	keys := &markedCredentials{provider: shared.Credentials}
	// The SDK would write its warnings to standard error, past the log's format and its scrubbing.
	shared.Credentials, shared.Logger = keys, logging.Nop{}
	return &AWS{shared, keys}, nil
}

// Renew drops credentials that a service calls expired, and reports whether others may come in their place.
func (a *AWS) Renew() bool { return a.keys.renew() }

// CredentialsFault returns the marked error of a request that failed for want of credentials, and otherwise nil.
func CredentialsFault(err error) error {
	missing, _ := errors.AsType[credentialsError](err)
	return missing.marked
}

// HTTPClient tells a mistake in the TLS settings from an outage, and follows no redirect.
type HTTPClient struct {
	client *http.Client
	peer   *tlsclient.Peer
}

// NewHTTPClient starts from the SDK's client, which has the proxy settings and, unless account is nil, AWS_CA_BUNDLE.
func NewHTTPClient(account *AWS, peer *tlsclient.Peer) HTTPClient {
	sdk := awshttp.NewBuildableClient()
	if account != nil {
		sdk = account.Config.HTTPClient.(*awshttp.BuildableClient)
	}
	transport := sdk.GetTransport()
	tlsConfig := peer.Config()
	if tlsConfig.RootCAs == nil {
		tlsConfig.RootCAs = transport.TLSClientConfig.RootCAs
	}
	transport.TLSClientConfig, transport.MaxIdleConnsPerHost = tlsConfig, idleConnections
	return HTTPClient{&http.Client{Transport: transport, CheckRedirect: tlsclient.NoRedirects}, peer}
}

// Do sends a request. Its error is a set-up error or a passing one.
func (c HTTPClient) Do(request *http.Request) (*http.Response, error) {
	return c.peer.Do(c.client.Do, request)
}

// Close drops the idle connections.
func (c HTTPClient) Close() { c.client.CloseIdleConnections() }
