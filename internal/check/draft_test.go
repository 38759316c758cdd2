package check

import (
	"slices"
	"strings"
	"testing"

	"sidereal/cdc"
	"sidereal/internal/config"
)

func TestEachFormOfABrokersAddress(t *testing.T) {
	for _, c := range []struct {
		address, admin string
		useTLS         bool
		want           Addresses
	}{
		{"host", "", false, Addresses{"", "http://host:8080"}},
		{"host", "", true, Addresses{"", "https://host:8443"}},
		{"host:81", "", false, Addresses{"", "http://host:81"}},
		{"host:6650", "", false, Addresses{"pulsar://host:6650", "http://host:8080"}},
		{"[::1]:6651", "", false, Addresses{"pulsar+ssl://[::1]:6651", "https://[::1]:8443"}},
		{"host:7", "http://admin", false, Addresses{"pulsar://host:7", "http://admin"}},
		{"PULSAR://host/", "", false, Addresses{"pulsar://host:6650", "http://host:8080"}},
		{"https://host/pulsar/", "", false, Addresses{"", "https://host/pulsar"}},
	} {
		if got, err := ParseBroker(c.address, c.admin, c.useTLS); got != c.want {
			t.Errorf("%+v gave %v, %v", c, got, err)
		}
	}
	for _, address := range []string{"", "kafka://host", "host:port", "a b", "pulsar://me:Zq7@host", "host?token=Zq7"} {
		if _, err := ParseBroker(address, "", false); err == nil || strings.Contains(err.Error(), "Zq7") {
			t.Errorf("%q gave %v", address, err)
		}
	}
}

func TestTheBrokerIsLookedForUnderTheGivenHostFirstAndNeverOutsideTLS(t *testing.T) {
	for given, want := range map[[3]string][]string{
		{"http://front:1", "pulsar://b:2", "pulsar+ssl://b:3"}:  {"pulsar://front:2", "pulsar://b:2"},
		{"https://front:1", "pulsar://b:2", "pulsar+ssl://b:3"}: {"pulsar+ssl://front:3", "pulsar+ssl://b:3"},
		{"https://front:1", "pulsar://b:2", ""}:                 {"pulsar+ssl://front:6651"},
		{"http://b:1", "", "pulsar+ssl://b:3"}:                  {"pulsar+ssl://b:3"},
		{"http://front:1", "", ""}:                              {"pulsar://front:6650"},
	} {
		if got := brokerCandidates(given[0], given[1], given[2]); !slices.Equal(got, want) {
			t.Errorf("%q gave %q", given, got)
		}
	}
}

func TestNamesInADraftReadBackTheSame(t *testing.T) {
	for _, name := range []string{"null", "No", "007", "a:", "#a", "a'b\"c\\", "${HOME}", "$${x}", "[a]", "&a", "é\u2028\u0085x", "a\nname:\x1b\x00x", "-", "~"} {
		source := cdc.SourceTable{Database: name, Name: "t"}
		d := &Draft{
			Settings: Settings{Addresses: Addresses{"pulsar://h:1", "http://h:2"}, Name: "n", Namespace: "a/b", Database: name, User: name, LoadURL: "http://h:3", Lake: "l"},
			Topics:   []Note{{"persistent://a/b/" + name, name}}, LeftOut: []Note{{name, name}}, clashing: []cdc.SourceTable{source},
		}
		p, err := config.Parse("draft", []byte(d.YAML()))
		if err != nil {
			t.Fatalf("%q: %v\n%s", name, err, d.YAML())
		}
		if _, named := p.Tables.Route(source); !named || p.Pulsar.Topics[0] != d.Topics[0].Topic || p.Lake.Sink.Database != name || p.StarRocks.User != name {
			t.Errorf("%q gave:\n%s", name, d.YAML())
		}
	}
}
