package place

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/divkv/divkv/internal/topology"
)

// locate says where the pages of a host or numa placement lie.
func locate(spec Spec, used []byte) string {
	pages, err := pageNodes(used)
	if err != nil && spec.kind == kindNUMA {
		return spec.String() + " (unverified)"
	}
	return nameNodes(spec, pages, topology.ReadNodes(topology.Sysfs))
}

// nameNodes words a count of pages by node. Memory is "host" while all of it is beside CPUs.
func nameNodes(spec Spec, pages map[int]int, nodes []topology.Node) string {
	far := slices.ContainsFunc(nodes, func(n topology.Node) bool { return n.CPUs == "" && pages[n.ID] > 0 })
	if len(pages) == 0 || spec.kind == kindHost && !far {
		return spec.String()
	}
	total := 0
	for _, n := range pages {
		total += n
	}
	var parts []string
	for _, id := range slices.Sorted(maps.Keys(pages)) {
		if len(pages) == 1 {
			return fmt.Sprintf("numa:%d", id)
		}
		percent := (100*pages[id] + total/2) / total
		parts = append(parts, fmt.Sprintf("numa:%d %d%%", id, min(max(percent, 1), 99)))
	}
	return strings.Join(parts, ", ")
}
