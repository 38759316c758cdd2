package schema

// TakeTypes gives each field the type of its namesake, where both have the same Iceberg type.
func (f Fields) TakeTypes(from Fields) {
	for i, field := range f {
		if at := from.Index(field.Name); at >= 0 && storedAlike(from[at].Type, field.Type) {
			f[i].Type = from[at].Type
		}
	}
}
