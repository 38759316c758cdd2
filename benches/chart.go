package main

import (
	"bytes"
	"fmt"
	"html"
	"strings"
)

// The chart's layout, in pixels.
const (
	chartWidth = 760
	margin     = 16
	barsLeft   = 150
	longestBar = 440
	lineHeight = 18
)

func colorOf(contestant string) string {
	switch {
	case contestant == floorContestant:
		return "#b4b8bf"
	case strings.HasPrefix(contestant, "flink"):
		return "#e08a2e"
	}
	return "#2f6fb7"
}

// chart draws events per CPU-second as SVG: a bar to each median, and a line over each range.
func (r *report) chart() []byte {
	var body bytes.Buffer
	y := margin
	text := func(x float64, attributes, content string) {
		fmt.Fprintf(&body, "<text x=\"%.0f\" y=\"%d\"%s>%s</text>\n", x, y+4, attributes, html.EscapeString(content))
	}
	const bold, faint = ` font-weight="bold"`, ` fill="#57606a"`
	text(margin, bold+` font-size="15"`, "Thousands of events per CPU-second (more is better)")
	y += lineHeight
	text(margin, faint, "Medians and ranges. Each workload has its own scale.")
	y += lineHeight
	text(margin, faint, r.String())
	for _, w := range r.Workloads {
		if w.Course == tenfoldCourse {
			continue
		}
		y += lineHeight * 3 / 2
		text(margin, bold, w.Name+", "+w.describe())
		most := 0.0
		for _, c := range w.Contestants {
			most = max(most, c.EventsPerCPUSecond.Max)
		}
		for _, c := range w.Contestants {
			y += lineHeight
			figure, scale := c.EventsPerCPUSecond, longestBar/most
			text(barsLeft-8, ` text-anchor="end"`, c.Name)
			fmt.Fprintf(&body, "<rect x=\"%d\" y=\"%d\" width=\"%.1f\" height=\"14\" fill=\"%s\"/>\n", barsLeft, y-7, figure.Median*scale, colorOf(c.Name))
			fmt.Fprintf(&body, "<path d=\"M%.1f %dH%.1f\" stroke=\"#1f2328\"/>\n", barsLeft+figure.Min*scale, y, barsLeft+figure.Max*scale)
			label := fmt.Sprintf("%.1f", figure.Median/1000)
			if ratio := w.ratio(c.Name, rivalOf(c.Name)); ratio != 0 {
				label += fmt.Sprintf(", %.1f times Flink", ratio)
			}
			text(barsLeft+figure.Max*scale+6, "", label)
		}
		for _, n := range w.NotRun {
			y += lineHeight
			text(barsLeft-8, ` text-anchor="end"`, n.Name)
			text(barsLeft, faint, "cannot run it")
		}
	}
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" `+
		`font-family="sans-serif" font-size="12" fill="#1f2328">`+"\n"+`<rect width="100%%" height="100%%" fill="#fff"/>`+"\n%s</svg>\n",
		chartWidth, y+margin, body.Bytes())
}
