package flinksql

// Unplaced returns a copy of an expression, which may be nil, without its places. Two that differ only in their layout
// are then deeply equal.
func Unplaced(e Expr) Expr {
	switch e := e.(type) {
	case *Literal:
		return &Literal{Kind: e.Kind, Text: e.Text, Units: e.Units}
	case *Name:
		return &Name{Parts: e.Parts}
	case *Keyword:
		return &Keyword{Text: e.Text}
	case *Cast:
		return &Cast{Value: Unplaced(e.Value), To: e.To, Try: e.Try}
	case *Call:
		call := &Call{Name: e.Name}
		for _, arg := range e.Args {
			call.Args = append(call.Args, Unplaced(arg))
		}
		return call
	}
	return e
}

// Unplaced is like the function. It also drops an alias that only repeats a column's name.
func (item Item) Unplaced() Item {
	if name, is := item.Value.(*Name); is && len(name.Parts) == 1 && name.Parts[0] == item.Alias {
		item.Alias = ""
	}
	return Item{Value: Unplaced(item.Value), Table: item.Table, Alias: item.Alias}
}
