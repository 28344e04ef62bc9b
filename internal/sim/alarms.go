package sim

import "time"

// AlarmState is the state of a CloudWatch alarm.
type AlarmState string

// The states.
const (
	AlarmOK               AlarmState = "OK"
	AlarmFiring           AlarmState = "ALARM"
	AlarmInsufficientData AlarmState = "INSUFFICIENT_DATA"
)

// Alarm is a CloudWatch alarm. No metric drives it: it stays as it is set.
type Alarm struct {
	Name      string
	Composite bool
	State     AlarmState
	Reason    string
	UpdatedAt time.Time
}

// SetAlarm creates or changes an alarm.
func (c *Cloud) SetAlarm(alarm Alarm) {
	alarm.UpdatedAt = c.now
	c.alarms[alarm.Name] = alarm
}

// Alarms returns every alarm, by name.
func (c *Cloud) Alarms() []Alarm { return byKey(c.alarms) }
