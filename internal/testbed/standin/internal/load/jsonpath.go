package load

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"

	"sidereal/internal/testbed/standin/internal/status"
	"sidereal/internal/testbed/standin/internal/types"
)

type jsonPath []pathStep

type pathStep struct {
	key string
	// index is -1 if the step names no array element.
	index int
}

// stepSyntax is why no path reaches a key that holds a double quote or a bracket.
var stepSyntax = regexp.MustCompile(`^([^"\[\]]*)(?:\[(\d+)\])?$`)

func parseJSONPaths(header string) ([]jsonPath, error) {
	var spellings []string
	if err := json.Unmarshal([]byte(header), &spellings); err != nil {
		return nil, status.DataQuality.Errorf("Invalid json path: %s, error: %v", header, err)
	}
	var paths []jsonPath
	for _, spelling := range spellings {
		parts, ok := splitPath(spelling)
		if !ok || len(parts) == 1 && parts[0] != "$" {
			return nil, status.InvalidArgument.Errorf("Invalid json path: %s", spelling)
		}
		var path jsonPath
		// The first part stands for the root, whatever it says.
		for _, part := range parts[1:] {
			match := stepSyntax.FindStringSubmatch(part)
			if match == nil || match[1] == "*" {
				return nil, status.InvalidArgument.Errorf("Invalid json path: %s", part)
			}
			index, err := strconv.Atoi(match[2])
			if err != nil {
				index = -1
			}
			path = append(path, pathStep{match[1], index})
		}
		paths = append(paths, path)
	}
	return paths, nil
}

// splitPath splits at dots that are neither in double quotes nor after a backslash.
func splitPath(spelling string) (parts []string, ok bool) {
	var part []byte
	quoted := false
	for i := 0; i < len(spelling); i++ {
		switch c := spelling[i]; {
		case c == '\\':
			i++
			if i == len(spelling) || !strings.Contains(`\."`, spelling[i:i+1]) {
				return nil, false
			}
			part = append(part, spelling[i])
		case c == '"':
			quoted = !quoted
		case c == '.' && !quoted:
			parts, part = append(parts, string(part)), nil
		default:
			part = append(part, c)
		}
	}
	return append(parts, string(part)), true
}

func (p jsonPath) follow(node types.Node) types.Node {
	for _, step := range p {
		node = node.MemberSpelled(step.key)
		if step.index < 0 {
			continue
		}
		if !node.IsArray() || step.index >= len(node.Items) {
			return types.Null
		}
		node = node.Items[step.index]
	}
	return node
}
