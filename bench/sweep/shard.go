package sweep

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/divkv/divkv/engine"
)

// Shard is one of Count parts of a sweep. Index runs from 0 to Count-1 or from 1 to Count, as the job
// array does: 0 and Count are the same part. The zero value is the whole sweep. It is a flag's value.
type Shard struct{ Index, Count int }

// Set reads "i/n".
func (s *Shard) Set(text string) error {
	index, count, _ := strings.Cut(text, "/")
	i, badIndex := strconv.Atoi(index)
	n, badCount := strconv.Atoi(count)
	if badIndex != nil || badCount != nil || n < 1 {
		return fmt.Errorf("%q is not a shard, such as 2/8", text)
	}
	*s = Shard{i, n}
	return s.check()
}

// String returns what Set reads, or "" for the whole sweep.
func (s Shard) String() string {
	if s.Count == 0 {
		return ""
	}
	return fmt.Sprintf("%d/%d", s.Index, s.Count)
}

func (s Shard) check() error {
	if s.Index < 0 || s.Index > s.Count {
		return fmt.Errorf("there is no shard %d of %d", s.Index, s.Count)
	}
	return nil
}

// deal returns the shard's trials in the order that they run. Shards take whole rounds if there are
// enough, so that trials which are compared ran on one machine.
func deal(points []Point, shard Shard) []*group {
	var members [][]*Point
	index := map[string]int{}
	for i := range points {
		if _, known := index[points[i].Group]; !known {
			index[points[i].Group], members = len(members), append(members, nil)
		}
		members[index[points[i].Group]] = append(members[index[points[i].Group]], &points[i])
	}
	rounds := 0
	for _, list := range members {
		rounds += slices.MaxFunc(list, func(a, b *Point) int { return a.Trials - b.Trials }).Trials
	}
	var groups []*group
	count, turn := max(1, shard.Count), 0
	for _, list := range members {
		g := &group{engines: map[*engine.Options]*engine.Engine{}, origins: map[*engine.Options]Row{}}
		for round := 0; len(list) > 0; round++ {
			for i := range list {
				if turn%count == shard.Index%count {
					// Each round starts one point later, so none always follows the same other.
					g.tasks = append(g.tasks, task{list[(round+i)%len(list)], round})
				}
				if rounds < count || i == len(list)-1 {
					turn++
				}
			}
			list = slices.DeleteFunc(list, func(p *Point) bool { return p.Trials == round+1 })
		}
		groups = append(groups, g)
	}
	return groups
}
