package config

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"sidereal/internal/translate"
)

// hidden stands for a secret in an outline.
const hidden = "[secret]"

// maxInlineList is how many characters a list may have, and still be on one line.
const maxInlineList = 80

// outline returns a valid pipeline's settings as YAML, in the order in which they are read, with their variables filled
// in and without their secrets.
func (d *document) outline(root *yaml.Node) string {
	known := map[*yaml.Node][]string{}
	for _, s := range d.sections {
		known[s.node] = append(known[s.node], s.known...)
	}
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := encoder.Encode(d.outlined(root, known, false)); err != nil {
		return "# " + err.Error() + "\n"
	}
	return text.String()
}

func (d *document) outlined(node *yaml.Node, known map[*yaml.Node][]string, isSecret bool) *yaml.Node {
	for node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	shown := &yaml.Node{Kind: node.Kind}
	switch node.Kind {
	case yaml.SequenceNode:
		length := 0
		for _, element := range node.Content {
			element = d.outlined(element, known, isSecret)
			if shown.Content, length = append(shown.Content, element), length+len(element.Value)+2; element.Kind != yaml.ScalarNode {
				length += maxInlineList
			}
		}
		if length <= maxInlineList {
			shown.Style = yaml.FlowStyle
		}
	case yaml.MappingNode:
		pairs := slices.Collect(slices.Chunk(node.Content, 2))
		rank := func(pair []*yaml.Node) int { return slices.Index(known[node], strings.ToLower(pair[0].Value)) }
		slices.SortStableFunc(pairs, func(a, b []*yaml.Node) int { return rank(a) - rank(b) })
		for _, pair := range pairs {
			key := pair[0].Value
			if rank(pair) >= 0 {
				key = strings.ToLower(key)
			}
			hides := isSecret || key == "headers" || key == "access_key" || known[node] == nil && translate.IsCredential(key)
			shown.Content = append(shown.Content, outlinedText(key), d.outlined(pair[1], known, hides))
		}
	default:
		text, read := d.readAs[node]
		switch {
		case node.Tag == "!!null":
			return &yaml.Node{Kind: yaml.ScalarNode, Value: node.Value}
		case isSecret:
			text = hidden
		case !read:
			text = node.Value
		}
		return outlinedText(strings.ReplaceAll(text, "${", "$${"))
	}
	return shown
}

// outlinedText has quotes only where YAML would read another text, or none.
func outlinedText(text string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Value: text}
	if node.ShortTag() == "!!null" {
		node.Tag = "!!str"
	}
	return node
}
