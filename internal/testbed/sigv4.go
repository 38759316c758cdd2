package testbed

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
)

var signatureParts = regexp.MustCompile(`^AWS4-HMAC-SHA256 Credential=\S+, ?SignedHeaders=(\S+), ?Signature=(\w+)$`)

// IsSigned reports whether a request that a server has received is signed for a service with the S3 server's keys and region.
func (s *Servers) IsSigned(r *http.Request, body []byte, service string) bool {
	claimed := signatureParts.FindStringSubmatch(r.Header.Get("Authorization"))
	at, err := time.Parse("20060102T150405Z", r.Header.Get("X-Amz-Date"))
	if claimed == nil || err != nil {
		return false
	}
	again, err := http.NewRequestWithContext(r.Context(), r.Method, "http://"+r.Host+r.RequestURI, bytes.NewReader(body))
	if err != nil {
		return false
	}
	again.ContentLength = 0
	for name := range strings.SplitSeq(claimed[1], ";") {
		if name == "content-length" {
			again.ContentLength = r.ContentLength
		} else if name != "host" {
			again.Header[http.CanonicalHeaderKey(name)] = r.Header.Values(name)
		}
	}
	sum := sha256.Sum256(body)
	keys := aws.Credentials{AccessKeyID: s.S3AccessKey, SecretAccessKey: s.S3SecretKey}
	return v4.NewSigner().SignHTTP(r.Context(), keys, again, hex.EncodeToString(sum[:]), service, s.S3Region, at) == nil &&
		strings.HasSuffix(again.Header.Get("Authorization"), "Signature="+claimed[2])
}
