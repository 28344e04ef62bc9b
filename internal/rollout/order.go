package rollout

import (
	"cmp"
	"slices"
)

// orderVictims puts victims in an order that two runners agree on, and that the loss of its first
// members does not change, so that together they never end more than the bolder of them would alone.
// Each zone's victims are ranked from its last id, and the highest rank goes first.
func (p *planner) orderVictims(victims []*member) {
	slices.SortFunc(victims, func(a, b *member) int { return cmp.Compare(b.ID, a.ID) })
	type class struct {
		zone            string
		ready, outdated bool
	}
	seen := map[class]int{}
	for _, m := range victims {
		key := class{m.Zone, m.ready, m.outdated}
		seen[key]++
		m.rank = seen[key]
	}
	p.markBalancers(victims)
	inZone := map[string]int{}
	for _, m := range p.census.members {
		inZone[m.Zone]++
	}

	// A roll that stops takes back what it launched. Otherwise only the surplus is not outdated, and it goes last.
	goesLater := func(m *member) bool { return m.outdated == (p.journal.Course == Stop) }
	slices.SortFunc(victims, func(a, b *member) int {
		order := cmp.Or(
			falseFirst(!a.holdsSlot(), !b.holdsSlot()),
			// A blocked Node that is not ready has no slot that a ready one could use.
			falseFirst(a.ready, b.ready),
			a.drain.yieldedAt.Compare(b.drain.yieldedAt),
			falseFirst(a.veteran && a.Phase == InService, b.veteran && b.Phase == InService),
			falseFirst(goesLater(a), goesLater(b)),
			cmp.Compare(b.rank, a.rank),
		)
		if order == 0 && a.balances && b.balances {
			order = cmp.Compare(inZone[a.Zone], inZone[b.Zone])
		}
		return cmp.Or(order, cmp.Compare(a.Zone, b.Zone))
	})
}

// markBalancers finds the one rank of which some are refilled and the rest go with the surge. Those
// must be the ones in the fullest zones, or AWS would rebalance after the roll, with no gates and no drain.
func (p *planner) markBalancers(victims []*member) {
	byRank := map[int][]*member{}
	for _, m := range victims {
		if m.ready && m.replaceable && p.journal.Course != Stop {
			byRank[m.rank] = append(byRank[m.rank], m)
		}
	}
	rank, surge := 1, p.journal.Surge()
	for ; len(byRank[rank]) > 0 && weightOf(byRank[rank]) <= surge; rank++ {
		surge -= weightOf(byRank[rank])
	}
	for _, m := range byRank[rank] {
		m.balances = surge > 0
	}
}

// awaitsZoneCounts reports whether a victim's turn depends on where launches that are about to happen will land.
func (p *planner) awaitsZoneCounts(m *member) bool {
	return m.balances && !m.holdsSlot() && p.emptySlots() > 0 && !p.lasted(p.memory.starvedSince, p.policy.settle())
}
