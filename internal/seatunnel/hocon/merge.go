package hocon

import (
	"strings"

	"sidereal/internal/translate"
)

// object is one that is being filled.
type object struct {
	*Value
	index map[string]int
}

func newObject(at translate.Place) *object {
	return &object{&Value{Place: at, Kind: Object}, map[string]int{}}
}

// reopen returns a copy that may be added to.
func (p *parser) reopen(v *Value) *object {
	o := newObject(v.Place)
	for _, f := range v.Fields {
		p.set(o, f)
	}
	return o
}

func (p *parser) weigh(outer, inner *Value) {
	if outer.size, outer.depth = outer.size+inner.size+1, max(outer.depth, inner.depth+1); outer.depth > MaxNesting {
		p.tooDeep(inner.Place)
	}
}

func (p *parser) push(list, item *Value) {
	p.weigh(list, item)
	list.Items = append(list.Items, item)
}

// set merges two blocks of one key. Of any other two values, the later holds.
func (p *parser) set(o *object, f Field) {
	p.weigh(o.Value, f.Value)
	o.size += len(f.Key)
	i, repeated := o.index[f.Key]
	switch {
	case !repeated:
		o.index[f.Key], o.Fields = len(o.Fields), append(o.Fields, f)
	case f.Value.Kind == Object && o.Fields[i].Value.Kind == Object:
		o.Fields[i].Value = p.merge(o.Fields[i].Value, f.Value)
	default:
		p.Replaced = append(p.Replaced, Replacement{o.Fields[i], f.Place})
		o.Fields[i] = f
	}
}

// merge has the later block's keys first, as SeaTunnel does.
func (p *parser) merge(earlier, later *Value) *Value {
	if p.spend(later.Place, len(earlier.Fields)); p.err != nil {
		return later
	}
	both := p.reopen(earlier)
	for _, f := range later.Fields {
		p.set(both, f)
	}
	ordered := newObject(earlier.Place)
	for _, fields := range [][]Field{later.Fields, earlier.Fields} {
		for _, f := range fields {
			if _, has := ordered.index[f.Key]; !has {
				p.set(ordered, both.Fields[both.index[f.Key]])
			}
		}
	}
	return ordered.Value
}

func (p *parser) setRoot(f Field) {
	if at, sought := p.sought[f.Key]; sought && at.Compare(f.Place) < 0 {
		p.fail(at, "this variable is defined later, at %s; define it once, before its use", f.Place)
	}
	p.set(p.defined, f)
}

// join makes one value of texts, of lists or of blocks that stand side by side.
func (p *parser) join(parts []*Value) *Value {
	if len(parts) == 0 {
		return nil
	} else if len(parts) == 1 {
		return parts[0]
	}
	whole := &Value{Place: parts[0].Place, Kind: max(parts[0].Kind, Text)}
	var text strings.Builder
	for _, part := range parts {
		switch {
		case max(part.Kind, Text) != whole.Kind:
			p.fail(part.Place, "%s cannot follow %s; start a new line, or put the value in \"double quotes\"", part.Kind, whole.Kind)
		case part.Kind == Object:
			whole = p.merge(whole, part)
		case part.Kind == List:
			for _, item := range part.Items {
				p.push(whole, item)
			}
		default:
			for _, r := range part.runs {
				whole.runs = append(whole.runs, run{r.Place, text.Len() + r.offset, r.written})
			}
			text.WriteString(part.Text)
			whole.Text, whole.size = text.String(), text.Len()
		}
	}
	return whole
}
