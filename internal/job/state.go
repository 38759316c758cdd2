package job

import (
	"maps"
	"slices"
	"strings"

	"sidereal/cdc"
)

// state is what the commit log's records add up to. Its JSON form, like a record's, is a stored format.
// Whatever it points to is replaced, never modified, so that readers may keep it.
type state struct {
	// LogID tells this log from one that replaces it.
	LogID string `json:"log_id"`
	// Positions are where reading resumes: everything up to them is committed.
	Positions cdc.Positions `json:"positions"`
	// Facts are the identities of topics, subscriptions and tables, and each table's source.
	Facts map[string]string `json:"facts"`
	// Begun lists the batches that may have left something in the sink, but have no intent.
	Begun   []string  `json:"begun"`
	Intents []*intent `json:"intents"`
	// Marks are the source positions as of Positions.
	Marks marks `json:"marks,omitempty"`
	// Additions are those of the batches that are not done.
	Additions []*addition `json:"additions,omitempty"`
	// Asides make up the open dead letters, oldest first.
	Asides []*aside `json:"asides,omitempty"`
	// Runs holds each partition's latest run of retries.
	Runs map[string]retryRun `json:"runs,omitempty"`
	// Answers are the latest ones.
	Answers []*Answer `json:"answers,omitempty"`
	// Feeds lists the topics that have fed each table.
	Feeds map[string][]string `json:"feeds,omitempty"`

	// Gaps and Firsts are kept by a job whose sink keeps history. Chronicled is unset in a state from before those.
	Gaps       cdc.Gaps         `json:"gaps,omitempty"`
	Firsts     map[string]place `json:"firsts,omitempty"`
	Chronicled bool             `json:"chronicled,omitempty"`
	// Floors has, by table, the positions up to which a replay has filled it, for as long as they lie ahead.
	Floors map[string]cdc.Positions `json:"floors,omitempty"`

	// Opened is set once reading has a start. Paused lists tables. Losses are by the name of what was lost.
	Opened  bool             `json:"opened,omitempty"`
	Paused  []string         `json:"paused,omitempty"`
	Losses  map[string]*loss `json:"losses,omitempty"`
	Retired bool             `json:"retired,omitempty"`

	// Subscribed lists the partitions that have a subscription, but whose start has not been found.
	Subscribed []string `json:"subscribed,omitempty"`

	// Layout is the job's in the main log, and the one that it was made for in a shard's. Homes are by topic.
	Layout *layout         `json:"layout,omitempty"`
	Homes  map[string]home `json:"homes,omitempty"`
	// Sealed is set on a shard's log that may not be of the job's layout. Only the main log can say.
	Sealed bool `json:"sealed,omitempty"`
}

func newState(logID string) *state {
	return &state{LogID: logID, Positions: cdc.Positions{}, Facts: map[string]string{}, Chronicled: true}
}

// merged adds to a map that may be nil, and stays so for as long as it is empty.
func merged[M ~map[K]V, K comparable, V any](into, more M) M {
	if into == nil && len(more) > 0 {
		into = M{}
	}
	maps.Copy(into, more)
	return into
}

// keptAnswers is far more than the commands that wait at one time.
const keptAnswers = 32

// intent is a promise to bring every table up to some positions, whoever owns the job next.
// No two intents share a partition.
type intent struct {
	To cdc.Positions `json:"to"`
	// Tokens are yet to be committed.
	Tokens []cdc.Token `json:"tokens,omitempty"`
	// Reload names the tables whose prepared changes were lost.
	Reload []string `json:"reload,omitempty"`
	// Marks and Answer are for the done record. With an answer, the changes are those of its letter.
	Marks  marks   `json:"marks,omitempty"`
	Answer *Answer `json:"answer,omitempty"`
}

func (i *intent) scope() scope {
	tables := slices.Clone(i.Reload)
	for _, token := range i.Tokens {
		tables = append(tables, token.Table)
	}
	return scope{i.To, tables}
}

// record is one change of the state. An empty one is a heartbeat.
type record struct {
	Snapshot *state            `json:"snapshot,omitempty"`
	Facts    map[string]string `json:"facts,omitempty"`
	// Begin and End add a batch to Begun, and remove it.
	Begin string `json:"begin,omitempty"`
	End   string `json:"end,omitempty"`
	// Intent and Done replace any intent on their partitions.
	Intent *intent       `json:"intent,omitempty"`
	Done   cdc.Positions `json:"done,omitempty"`
	// Marks replace those of their partition and source table. A nil one is removed.
	Marks marks `json:"marks,omitempty"`
	// Additions last until their positions are done.
	Additions []*addition `json:"additions,omitempty"`
	// Asides replace those of the same messages.
	Asides     []*aside       `json:"asides,omitempty"`
	Superseded []supersession `json:"superseded,omitempty"`
	Retrying   *retrying      `json:"retrying,omitempty"`
	// Answer may close its letter.
	Answer *Answer `json:"answer,omitempty"`
	// Feeds and Homes are added. Paused replaces the list. A nil loss is removed.
	Feeds   map[string][]string `json:"feeds,omitempty"`
	Homes   map[string]home     `json:"homes,omitempty"`
	Paused  *[]string           `json:"paused,omitempty"`
	Losses  map[string]*loss    `json:"losses,omitempty"`
	Opened  bool                `json:"opened,omitempty"`
	Retired bool                `json:"retired,omitempty"`
	Sealed  *bool               `json:"sealed,omitempty"`
	// Subscribed are added.
	Subscribed []string `json:"subscribed,omitempty"`
	// Gaps and Firsts are added. Floors replace those of their tables.
	Gaps   cdc.Gaps                 `json:"gaps,omitempty"`
	Firsts map[string]place         `json:"firsts,omitempty"`
	Floors map[string]cdc.Positions `json:"floors,omitempty"`
}

func (s *state) apply(r *record) {
	if r.Snapshot != nil {
		*s = *r.Snapshot
	}
	maps.Copy(s.Facts, r.Facts)
	if r.Begin != "" {
		s.Begun = append(s.Begun, r.Begin)
	}
	s.Begun = slices.DeleteFunc(s.Begun, func(id string) bool { return id == r.End })
	if r.Intent != nil {
		s.dropIntents(r.Intent.To)
		s.Intents = append(s.Intents, r.Intent)
	}
	s.dropIntents(r.Done)
	s.applyToFloors(r)
	maps.Copy(s.Positions, r.Done)
	s.Gaps, s.Firsts = s.Gaps.With(r.Gaps), merged(s.Firsts, r.Firsts)
	s.Marks.update(r.Marks)
	s.applyToAdditions(r)
	s.applyToLetters(r)
	s.applyToLosses(r)
	s.addFeeds(r.Feeds)
	s.Homes = merged(s.Homes, r.Homes)
	s.Opened, s.Retired = s.Opened || r.Opened, s.Retired || r.Retired
	if r.Opened {
		s.Subscribed = slices.DeleteFunc(slices.Clone(s.Subscribed), func(partition string) bool { _, placed := s.Positions[partition]; return placed })
	} else if r.Subscribed != nil {
		s.Subscribed = slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.Subscribed, r.Subscribed))))
	}
	if r.Paused != nil {
		s.Paused = *r.Paused
	}
	if r.Sealed != nil {
		s.Sealed = *r.Sealed
	}
}

func (s *state) addFeeds(feeds map[string][]string) {
	for table, topics := range feeds {
		s.Feeds = merged(s.Feeds, map[string][]string{table: slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.Feeds[table], topics))))})
	}
}

// upgrade brings a state of an earlier format up to date. 1 and 2 kept a table's first two topics as facts.
func (s *state) upgrade() {
	s.doubtEarlierHistory()
	s.Opened = s.Opened || len(s.Positions) > 0
	for fact, topic := range s.Facts {
		if table, is := strings.CutPrefix(strings.TrimPrefix(fact, "second "), "topic of table "); is {
			s.addFeeds(map[string][]string{table: {topic}})
			delete(s.Facts, fact)
		}
	}
}

func (s *state) openLetters() int {
	letters := map[string]bool{}
	for _, a := range s.Asides {
		letters[a.Letter] = true
	}
	return len(letters)
}

func (s *state) dropIntents(partitions cdc.Positions) {
	s.Intents = slices.DeleteFunc(s.Intents, func(i *intent) bool { return sharePartition(partitions, i.To) })
}

func sharePartition(a, b cdc.Positions) bool {
	for name := range a {
		if _, shared := b[name]; shared {
			return true
		}
	}
	return false
}

func (s *state) applyToLetters(r *record) {
	for _, a := range r.Asides {
		if i := findAside(s.Asides, a.place); i >= 0 {
			s.Asides[i] = a
		} else {
			s.Asides = append(s.Asides, a)
		}
	}
	for _, superseded := range r.Superseded {
		if i := findAside(s.Asides, superseded.place); i >= 0 && superseded.Change < len(s.Asides[i].Changes) {
			s.Asides[i] = s.Asides[i].clone()
			s.Asides[i].Changes[superseded.Change].SupersededBy = superseded.By
		}
	}
	if r.Retrying != nil {
		for i, a := range s.Asides {
			if a.Letter == r.Retrying.Letter {
				if s.Runs == nil {
					s.Runs = map[string]retryRun{}
				}
				s.Asides[i] = a.clone()
				s.Asides[i].Run, s.Runs[a.Partition] = r.Retrying.Run.Number, r.Retrying.Run
			}
		}
	}
	if r.Answer != nil {
		s.Answers = append(s.Answers[max(0, len(s.Answers)+1-keptAnswers):], r.Answer)
		s.Asides = slices.DeleteFunc(s.Asides, func(a *aside) bool { return r.Answer.Closed && a.Letter == r.Answer.Letter })
	}
}

// committed reports whether reading has moved past a message for good.
func (s *state) committed(p place) bool { return p.Position.Compare(s.Positions[p.Partition]) <= 0 }

// letter returns a letter's messages in order, and none unless it is open.
func (s *state) letter(id string) []*aside {
	asides := slices.DeleteFunc(slices.Clone(s.Asides), func(a *aside) bool { return a.Letter != id })
	slices.SortFunc(asides, func(a, b *aside) int { return a.Position.Compare(b.Position) })
	return asides
}

func (s *state) answerTo(request string) *Answer {
	if i := slices.IndexFunc(s.Answers, func(a *Answer) bool { return a.Request == request }); i >= 0 {
		return s.Answers[i]
	}
	return nil
}
