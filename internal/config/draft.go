package config

import (
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"sidereal/internal/plan"
	"sidereal/internal/seatunnel"
	"sidereal/internal/sqljob"
	"sidereal/internal/translate"
)

var lineBreaks = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// frontEnd reads another tool's job file.
type frontEnd func(report *translate.Report, text string, getenv func(string) (string, bool)) []*translate.Draft

// frontEnds are by the ends of files' names. SeaTunnel's samples end in config and template.
var frontEnds = map[string]frontEnd{"sql": sqljob.Translate, "conf": seatunnel.Translate, "config": seatunnel.Translate, "template": seatunnel.Translate}

// IsJobFile reports whether a file is read as a job of Flink SQL or of SeaTunnel.
func IsJobFile(path string) bool { return frontEnds[extensionOf(path)] != nil }

func parseJob(read frontEnd, path string, content []byte, getenv func(string) (string, bool)) (pipelines []*plan.Pipeline, err error) {
	if err := checkText(path, content); err != nil {
		return nil, err
	}
	report := &translate.Report{File: path}
	for _, draft := range read(report, lineBreaks.Replace(string(content)), getenv) {
		pipelines = append(pipelines, newDocument(report, getenv).readDraft(draft))
	}
	if err := report.Err(); err != nil {
		return nil, err
	}
	return pipelines, nil
}

// readDraft reads what a front end has made of a file, as if it were YAML.
func (d *document) readDraft(draft *translate.Draft) *plan.Pipeline {
	failed := d.report.Watch()
	root := &yaml.Node{Kind: yaml.MappingNode, Tag: "!!map", Line: draft.Line}
	d.draft = draft
	d.insert(root, draft.Settings)
	p := d.pipeline(root)
	p.Line, p.Column = draft.Line, draft.Column
	if p.Notes = draft.Notes; !failed() {
		for _, amend := range draft.Amendments {
			amend(p)
		}
		d.insert(root, draft.Shown)
		p.Outline = d.outline(root)
	}
	return p
}

func (d *document) insert(root *yaml.Node, settings []translate.Setting) {
	for _, s := range settings {
		node := root
		for i, key := range s.Path {
			// A column may be called 0, but only in the last place.
			_, err := strconv.Atoi(key)
			if node = childOf(node, key, err == nil && i < len(s.Path)-1, s.Line); i == 0 && strings.EqualFold(key, "tables") {
				node = childOf(node, "0", true, s.Line)
			}
		}
		if s.List {
			setList(node, s.Values)
		} else {
			node.Kind, node.Tag, node.Value, d.separated[node] = yaml.ScalarNode, "!!str", s.Values[0], s.Separated
		}
	}
}

// childOf finds or adds a mapping's value, or the element of a list that is filled in order.
func childOf(parent *yaml.Node, key string, inList bool, line int) *yaml.Node {
	child := &yaml.Node{Kind: yaml.MappingNode, Tag: "!!map", Line: line}
	if inList {
		if index, _ := strconv.Atoi(key); parent.Kind == yaml.SequenceNode && index >= 0 && index < len(parent.Content) {
			return parent.Content[index]
		}
		parent.Kind, parent.Tag, parent.Content = yaml.SequenceNode, "!!seq", append(parent.Content, child)
		return child
	}
	for i := 0; i+1 < len(parent.Content); i += 2 {
		if strings.EqualFold(parent.Content[i].Value, key) {
			return parent.Content[i+1]
		}
	}
	parent.Content = append(parent.Content, scalar(key, line), child)
	return child
}

func scalar(text string, line int) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text, Line: line}
}

func setList(node *yaml.Node, values []string) {
	node.Kind, node.Tag, node.Value, node.Content = yaml.SequenceNode, "!!seq", "", nil
	for _, text := range values {
		node.Content = append(node.Content, scalar(text, node.Line))
	}
}

// separate makes a list of a value, whose elements have semicolons between them.
func (d *document) separate(node *yaml.Node) {
	delete(d.separated, node)
	setList(node, translate.Option{Pair: translate.Pair{Value: node.Value}}.List(";"))
}

var listIndex = regexp.MustCompile(`\[\d+\]`)

// blame returns where a draft has a key from, and what to call it: the option, if only one has made it.
func (d *document) blame(name string) (at translate.Place, what string) {
	at, what = d.draft.Place, listIndex.ReplaceAllString(name, "")
	sought, options := strings.ToLower(what)+".", map[string]bool{}
	from := ""
	for _, s := range d.draft.Settings {
		if key := strings.ToLower(strings.Join(s.Path, ".")) + "."; strings.HasPrefix(sought, key) || strings.HasPrefix(key, sought) {
			at, from, options[s.From] = s.Place, s.From, true
		}
	}
	if len(options) == 1 && from != "" {
		what = "'" + from + "'"
	}
	return at, what
}
