package sqljob

import (
	"maps"
	"slices"
	"strings"

	"sidereal/internal/flinksql"
	"sidereal/internal/translate"
)

// The catalog and the database in which a job starts.
const (
	defaultCatalog  = "default_catalog"
	defaultDatabase = "default_database"
)

// namespace has what a file has declared.
type namespace struct {
	catalogs map[string]*catalog
	// objects has those whose addresses differ only in letter case, under the address in lower case.
	objects map[address][]*object
	// declared has the dropped ones too.
	declared []*object
	// current is where a bare name is. Its own name is empty.
	current address
	// viewing is the view that is being declared, or nil.
	viewing *object
}

func newNamespace() namespace {
	return namespace{
		catalogs: map[string]*catalog{defaultCatalog: {name: defaultCatalog, database: defaultDatabase}},
		objects:  map[address][]*object{}, current: address{catalog: defaultCatalog, database: defaultDatabase},
	}
}

// address is the whole name of a table or a view.
type address struct{ catalog, database, name string }

func (a address) folded() address {
	return address{strings.ToLower(a.catalog), strings.ToLower(a.database), strings.ToLower(a.name)}
}

// parts leaves out the default catalog and the default database.
func (a address) parts() []string {
	switch {
	case a.catalog != defaultCatalog:
		return []string{a.catalog, a.database, a.name}
	case a.database != defaultDatabase:
		return []string{a.database, a.name}
	}
	return []string{a.name}
}

func (a address) String() string { return strings.Join(a.parts(), ".") }

// object is a table or a view, or neither if its statement is at fault.
type object struct {
	address
	at              flinksql.Pos
	temporary, used bool
	table           *table
	view            *relation
	// readers are the views that name it.
	readers []*object
	// outdated is set for a view that reads, perhaps through others, what has since been dropped or hidden.
	outdated *object
}

// outdateReaders is for when a name no longer means the object. Flink looks a view's tables up whenever the view is used.
func (o *object) outdateReaders(gone, successor *object) {
	for _, reader := range o.readers {
		if reader.outdated == nil && reader != successor {
			reader.outdated = gone
			reader.outdateReaders(gone, successor)
		}
	}
}

// locate completes a name.
func (n *namespace) locate(path flinksql.Path) address {
	parts := slices.Concat([]string{n.current.catalog, n.current.database}[:max(0, 3-len(path.Parts))], path.Parts)
	if found := n.catalog(parts[0]); found != nil {
		parts[0] = found.name
	}
	return address{parts[0], parts[1], parts[2]}
}

func (n *namespace) catalog(name string) *catalog { return n.catalogs[strings.ToLower(name)] }

// find prefers the name as it is spelled to one in another letter case, and a temporary object to the other.
func (n *namespace) find(at address) (found *object) {
	rank := func(o *object) (rank int) {
		if o.address == at {
			rank += 2
		}
		if o.temporary {
			rank++
		}
		return rank
	}
	for _, o := range n.objects[at.folded()] {
		if found == nil || rank(o) > rank(found) {
			found = o
		}
	}
	return found
}

// lookup returns a table or a view that is used, or nil after a problem.
func (j *job) lookup(path flinksql.Path) *object {
	at := j.locate(path)
	found, in := j.find(at), j.catalog(at.catalog)
	switch {
	case found != nil && found.outdated != nil:
		j.fail(path, "view %s reads %s as it is declared at %s, and that has since been dropped or hidden by a temporary one; "+
			"declare the view after its tables", found, found.outdated, placeOf(found.outdated.at))
	case found != nil:
		if j.viewing != nil {
			found.readers = append(found.readers, j.viewing)
		}
		if found.used = true; found.table != nil || found.view != nil {
			return found
		}
	case in == nil:
		j.fail(path, "there is no catalog %s; declare it before this, with CREATE CATALOG", at.catalog)
	case in.faulty:
	case in.iceberg:
		j.fail(path, "the file does not declare table %s, and sidereal plans a job before it connects; add CREATE TABLE IF NOT EXISTS "+
			"with the table's columns, key and properties, as SHOW CREATE TABLE prints them in Flink", at)
	default:
		j.fail(path, "there is no table or view %s; %s", at, j.adviceFor(at))
	}
	return nil
}

func (j *job) adviceFor(missing address) string {
	var names []string
	for _, o := range j.declared {
		if strings.EqualFold(o.name, missing.name) && j.find(o.address) == o {
			return "did you mean " + strings.Join([]string{o.catalog, o.database, o.name}, ".") + "?"
		}
		names = append(names, o.name)
	}
	if closest := translate.Closest(missing.name, names); closest != "" && closest != missing.name {
		return "did you mean " + closest + "?"
	}
	return "declare it before this, in the same file"
}

// declare adds an object, which define fills in.
func (j *job) declare(c flinksql.Creation, define func(*object)) {
	o := &object{address: j.locate(c.Path), at: c.Pos, temporary: c.Temporary}
	for _, other := range j.objects[o.folded()] {
		if other.address != o.address || other.temporary != o.temporary {
			continue
		} else if c.IfNotExists {
			j.note(c, "this CREATE", o.String()+" is declared at "+placeOf(other.at).String())
		} else {
			j.fail(c, "%s is declared at %s too; remove one, or DROP it first", o, placeOf(other.at))
		}
		return
	}
	failed := j.report.Watch()
	if in := j.catalog(o.catalog); in == nil && !c.Temporary {
		j.fail(c, "there is no catalog %s; declare it before this, with CREATE CATALOG", o.catalog)
	} else if c.Temporary || !in.faulty {
		define(o)
	}
	if failed() {
		o.table, o.view = nil, nil
	}
	if hidden := j.find(o.address); hidden != nil && hidden.address == o.address && o.temporary {
		hidden.outdateReaders(hidden, o)
	}
	j.objects[o.folded()], j.declared = append(j.objects[o.folded()], o), append(j.declared, o)
}

func (j *job) noteUnused() {
	for _, o := range j.declared {
		if !o.used {
			j.note(o.at, "the declaration of "+o.String(), "no INSERT uses it")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(j.catalogs)) {
		for _, pair := range j.catalogs[name].pairs {
			j.note(flinksql.Pos(pair.Place), "'"+pair.Key+"'", "no INSERT uses a table of this catalog")
		}
	}
}

func (j *job) createCatalog(s *flinksql.CreateCatalog) {
	c := &catalog{at: placeOf(s), name: s.Parts[0]}
	if other := j.catalog(c.name); other != nil {
		if s.IfNotExists {
			j.note(s, "this CREATE", "there is a catalog "+other.name+" already")
		} else {
			j.fail(s, "there is a catalog %s already; remove one, or give it another name", other.name)
		}
		return
	}
	failed := j.report.Watch()
	pairs := pairsOf(s.Options...)
	options := translate.NewOptions(j.report, "catalog "+c.name, c.at, pairs)
	kind := options.Take("type").Required("iceberg")
	c.database = options.Take("default-database").Text("default")
	switch strings.ToLower(kind.Text("")) {
	case "iceberg":
		c.iceberg, c.pairs = true, without(pairs, "type", "default-database")
	case "generic_in_memory", "hive":
		options.NoEffect("sidereal knows only the tables that the file declares", "*")
		j.notes = append(j.notes, options.Finish()...)
	case "":
	default:
		kind.Fail("sidereal has no catalog of the type %q; use 'iceberg', or declare each table with CREATE TABLE and its 'connector'", kind.Value)
	}
	c.faulty, j.catalogs[strings.ToLower(c.name)] = failed(), c
}

func without(pairs []translate.Pair, keys ...string) []translate.Pair {
	return slices.DeleteFunc(slices.Clone(pairs), func(p translate.Pair) bool { return slices.Contains(keys, strings.ToLower(p.Key)) })
}

func (j *job) use(s *flinksql.Use) {
	name := j.current.catalog
	if s.Catalog || len(s.Parts) == 2 {
		name = s.Parts[0]
	}
	in := j.catalog(name)
	if in == nil {
		j.fail(s, "there is no catalog %s; declare it before this, with CREATE CATALOG", name)
		in = &catalog{name: name, faulty: true}
		j.catalogs[strings.ToLower(name)] = in
	}
	if j.current = (address{catalog: in.name, database: in.database}); !s.Catalog {
		j.current.database = s.Parts[len(s.Parts)-1]
	}
}

// drop forgets declarations, and never touches what is stored.
func (j *job) drop(s *flinksql.Drop) {
	path := flinksql.Path{Parts: slices.Concat(s.Parts, make([]string, map[string]int{"DATABASE": 1, "CATALOG": 2}[s.Kind]))}
	at := j.locate(path)
	in, dropped := j.catalog(at.catalog), false
	for _, o := range j.declared {
		if o.catalog == at.catalog && (s.Kind == "CATALOG" || o.database == at.database && (s.Kind == "DATABASE" || o.name == at.name)) && o.temporary == s.Temporary {
			before := len(j.objects[o.folded()])
			j.objects[o.folded()] = slices.DeleteFunc(j.objects[o.folded()], func(other *object) bool { return other == o })
			dropped = dropped || len(j.objects[o.folded()]) < before
			o.outdateReaders(o, nil)
		}
	}
	switch {
	case s.Kind == "CATALOG" && in != nil && in.name == j.current.catalog:
		j.fail(s, "catalog %s is in use; USE another one first", in.name)
	case s.Kind == "CATALOG" && in != nil:
		delete(j.catalogs, strings.ToLower(in.name))
	case in != nil && in.iceberg && !s.Temporary:
		j.note(s, "DROP "+s.Kind, "sidereal never drops what a catalog stores, and goes on with its rows")
	case !dropped:
		j.note(s, "DROP "+s.Kind, "the file has not declared it")
	}
}
