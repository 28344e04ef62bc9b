// Package notify posts notices to a webhook of the kind that Slack has, without ever holding up a roll.
package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/evenkeel/evenkeel/internal/diagnose/redact"
	"github.com/evenkeel/evenkeel/internal/textfile"
)

const (
	// Grace is the longest that Close waits for the last notices.
	Grace = 2 * time.Second

	requestTimeout = 10 * time.Second
	attempts       = 3
	// spacing is Slack's limit for one webhook. Notices that come faster share a post.
	spacing = time.Second
)

// CheckURL never repeats the URL, which is a secret.
func CheckURL(address string) error {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" {
		return errors.New("is not an http or https URL with a host")
	}
	return nil
}

var inert = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "`", "'")

// Quote keeps a name or a cause plain text: no mention, link or formatting in it takes effect.
func Quote(text string) string {
	return "`" + inert.Replace(textfile.Printable(redact.Text(text))) + "`"
}

// Outbox sends in the background, and in order for each URL. The zero value is ready, and is safe for concurrent use.
type Outbox struct {
	// Transport replaces the network in tests.
	Transport http.RoundTripper

	mu      sync.Mutex
	queues  map[string]*queue
	sending sync.WaitGroup
	// open ends at Close, which cuts the spacing short. ctx ends later, with the requests in flight.
	open, ctx      context.Context
	hurry, abandon context.CancelFunc
	lost           error
}

type queue struct {
	lines []string
	busy  bool
	pace  *rate.Limiter
}

// Send returns at once.
func (o *Outbox) Send(address, line string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.queues == nil {
		o.queues = map[string]*queue{}
		// An interrupted roll still says so.
		o.ctx, o.abandon = context.WithCancel(context.Background())
		o.open, o.hurry = context.WithCancel(o.ctx)
	}
	if o.queues[address] == nil {
		o.queues[address] = &queue{pace: rate.NewLimiter(rate.Every(spacing), 1)}
	}
	q := o.queues[address]
	if q.lines = append(q.lines, line); !q.busy {
		q.busy = true
		o.sending.Go(func() { o.empty(address, q) })
	}
}

func (o *Outbox) empty(address string, q *queue) {
	awaitTurn := func() { _ = q.pace.Wait(o.open) } // it fails only to hurry
	for o.staysBusy(q) {
		awaitTurn()
		text := strings.Join(o.take(q), "\n")
		again, err := o.post(address, text)
		for attempt := 1; again && attempt < attempts; attempt++ {
			awaitTurn()
			again, err = o.post(address, text)
		}
		if err != nil {
			o.mu.Lock()
			o.lost = err
			o.mu.Unlock()
		}
	}
}

func (o *Outbox) staysBusy(q *queue) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	q.busy = len(q.lines) > 0
	return q.busy
}

func (o *Outbox) take(q *queue) (lines []string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	lines, q.lines = q.lines, nil
	return lines
}

// post reports whether another attempt could help. After a lost reply it does not try again, as the notice may have arrived.
func (o *Outbox) post(address, text string) (again bool, err error) {
	body, _ := json.Marshal(map[string]string{"text": text}) // strings always encode
	request, err := http.NewRequestWithContext(o.ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return false, errors.New("is not a URL")
	}
	request.Header.Set("Content-Type", "application/json")
	// A redirect would turn the post into a GET, and look like success.
	client := http.Client{Transport: o.Transport, Timeout: requestTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		// The error would name the host, and some services keep their secret there.
		return false, errors.New("could not be reached, or did not answer in time")
	}
	_ = response.Body.Close() // only the status matters
	if status := response.StatusCode; status/100 != 2 {
		return status == http.StatusTooManyRequests || status/100 == 5, fmt.Errorf("answered %d", status)
	}
	return false, nil
}

// Close follows the last Send. If any notice was lost, its error says what the endpoint did.
func (o *Outbox) Close() error {
	if o.queues == nil {
		return nil
	}
	o.hurry()
	defer o.abandon()
	defer time.AfterFunc(Grace, o.abandon).Stop()
	o.sending.Wait()
	return o.lost
}
