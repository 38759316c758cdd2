package translate

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"

	"sidereal/internal/secret"
	"sidereal/internal/textfile"
)

// SetPulsarAuthentication gives a section such as source.pulsar the keys for one of the Java client's plugins, and reports
// whether one is named. Given is the option that holds its parameters.
func (d *Draft) SetPulsarAuthentication(section string, plugin, given Option, parameters map[string]string) (named bool) {
	set := func(key, value string) {
		if value != "" {
			d.SetText(section+"."+key, value, given)
		}
	}
	class := plugin.Text("")
	switch class = class[strings.LastIndex(class, ".")+1:]; {
	case class == "" || class == "AuthenticationDisabled":
		given.NoEffect("'" + plugin.Key + "' names no plugin")
		return false
	case !given.Given():
		given.Required("token:…")
	case class == "AuthenticationToken":
		if token, named := parameters["token"]; named {
			set("token", token)
		} else if path, inFile := LocalPath(given.Text("")); inFile && strings.HasPrefix(given.Text(""), "file:") {
			set("token_file", path)
		} else {
			set("token", given.Text(""))
		}
	case class == "AuthenticationTls":
		if parameters["tlsCertFile"] == "" || parameters["tlsKeyFile"] == "" {
			given.Fail("a file is missing; write it as in tlsCertFile:/path/client.pem,tlsKeyFile:/path/key.pem")
		}
		set("tls.cert_file", parameters["tlsCertFile"])
		set("tls.key_file", parameters["tlsKeyFile"])
	case class == "AuthenticationOAuth2":
		id, clientSecret, err := oauth2Client(parameters["privateKey"])
		given.Check(err)
		set("oauth2.issuer_url", parameters["issuerUrl"])
		set("oauth2.client_id", id)
		set("oauth2.client_secret", clientSecret)
		set("oauth2.audience", parameters["audience"])
		set("oauth2.scope", parameters["scope"])
	default:
		plugin.Fail("sidereal runs no Java plugin; use AuthenticationToken, AuthenticationOAuth2 or AuthenticationTls")
	}
	return true
}

// AuthParameters reads a JSON object, or name:value pairs with commas between them.
func AuthParameters(text string) map[string]string {
	parameters := map[string]string{}
	if strings.HasPrefix(text, "{") && json.Unmarshal([]byte(text), &parameters) == nil {
		return parameters
	}
	for pair := range strings.SplitSeq(text, ",") {
		if name, value, ok := strings.Cut(pair, ":"); ok {
			parameters[strings.TrimSpace(name)] = strings.Trim(value, ` '"`)
		}
	}
	return parameters
}

// oauth2Client reads the credentials that a file: or data: URL holds. Its errors repeat nothing of them.
func oauth2Client(location string) (id, clientSecret string, err error) {
	var text string
	if data, inline := strings.CutPrefix(location, "data:"); inline {
		kind, content, _ := strings.Cut(data, ",")
		if text = content; strings.HasSuffix(kind, ";base64") {
			decoded, _ := base64.StdEncoding.DecodeString(content) // what is not base64 gives no credentials below
			text = string(decoded)
		}
	} else if path, isLocal := LocalPath(location); isLocal && path != "" {
		if text, err = readKeyFile(path); err != nil {
			return "", "", fmt.Errorf("privateKey: %w", err)
		}
	}
	var key struct {
		ID     string `json:"client_id"`
		Secret string `json:"client_secret"`
	}
	if json.Unmarshal([]byte(text), &key) != nil || key.ID == "" || key.Secret == "" {
		return "", "", fmt.Errorf("privateKey must be a file: or data: URL of JSON with client_id and client_secret, as in %s",
			`{"issuerUrl":"https://login.example.com","privateKey":"file:///path/key.json"}`)
	}
	secret.Register(key.Secret)
	return key.ID, key.Secret, nil
}

// readKeyFile reads no further than any credentials go.
func readKeyFile(path string) (string, error) {
	const limit = 64 << 10
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a plain file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(textfile.UTF8(file), limit))
	return string(content), err
}
