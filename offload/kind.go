package offload

// Kind tells by a lake table's properties what it is: "changelog", "mirror", or "other" if sidereal did not write it.
func Kind(properties map[string]string) string {
	for _, r := range []*role{changelogRole, mirrorRole} {
		if properties[r.formatProperty()] != "" {
			return r.noun
		}
	}
	return "other"
}
