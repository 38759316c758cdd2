package sqljob

// starRocksProperties accounts for the options that the connector sends as Stream Load's headers.
func starRocksProperties(u *use) {
	u.draft.SetLoadProperties(u.options, "sink.properties.", namesOf(u.table), "csv", "json")
}

// namesOf returns those of the physical columns.
func namesOf(t *table) (names []string) {
	for _, c := range t.physical() {
		names = append(names, c.Name)
	}
	return names
}
