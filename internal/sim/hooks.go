package sim

import "time"

// hold is one lifecycle hook's grip on an instance.
type hold struct {
	hook            Hook
	since, deadline time.Time
	done            func(abandoned string)
}

// GlobalTimeout is the longest that heartbeats can hold an instance (API reference).
func (h Hook) GlobalTimeout() time.Duration { return min(48*time.Hour, 100*h.Timeout) }

// runHooks holds an instance in a waiting state until every hook has let go or
// one abandons it. Then done is told why it was abandoned, or "".
func (c *Cloud) runHooks(i *instance, waiting State, done func(abandoned string)) {
	for _, hook := range i.group.Hooks {
		if hook.Terminating != (waiting == TerminatingWait) || i.group.deleting {
			continue
		}
		if len(i.holds) == 0 {
			i.holds = map[string]*hold{}
			i.activity.Status = "MidLifecycleAction"
			c.change(i, func() { i.State = waiting })
		}
		i.holds[hook.Name] = &hold{hook: hook, since: c.now, done: done}
		c.extend(i, i.holds[hook.Name])
	}
	if len(i.holds) == 0 {
		done("")
	}
}

func (c *Cloud) extend(i *instance, h *hold) {
	left := min(h.hook.Timeout, h.hook.GlobalTimeout()-c.now.Sub(h.since))
	h.deadline = c.now.Add(left)
	c.later(i, left, func() {
		if i.holds[h.hook.Name] == h && !c.now.Before(h.deadline) {
			release(i, h, h.hook.Continue, "Heartbeat Timeout")
		}
	})
}

func release(i *instance, h *hold, proceed bool, why string) {
	delete(i.holds, h.hook.Name)
	if !proceed {
		i.holds = nil
		h.done(why)
	} else if len(i.holds) == 0 {
		h.done("")
	}
}

func (c *Cloud) hold(name, hook, id string) (*instance, *hold, error) {
	i, err := c.member(name, id)
	if err != nil || i.holds[hook] == nil {
		return nil, nil, Invalid("No active Lifecycle Action found with instance ID %s", id)
	}
	return i, i.holds[hook], nil
}

// CompleteHook ends a lifecycle action, with CONTINUE if proceed and otherwise ABANDON.
func (c *Cloud) CompleteHook(name, hook, id string, proceed bool) error {
	i, h, err := c.hold(name, hook, id)
	if err == nil {
		release(i, h, proceed, "Lifecycle Action Completed with ABANDON Result")
	}
	return err
}

// Heartbeat restarts a lifecycle action's timeout.
func (c *Cloud) Heartbeat(name, hook, id string) error {
	i, h, err := c.hold(name, hook, id)
	if err == nil {
		c.extend(i, h)
	}
	return err
}
