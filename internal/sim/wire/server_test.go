package wire_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/evenkeel/evenkeel/internal/sim"
	"github.com/evenkeel/evenkeel/internal/sim/simtest"
	"github.com/evenkeel/evenkeel/internal/sim/wire"
)

func post(t *testing.T, client *http.Client, url, service, body string, header ...string) (string, error) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	if service != "" {
		request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=key/20260101/us-east-1/"+service+"/aws4_request, Signature=0")
	}
	if header != nil {
		request.Header.Set(header[0], header[1])
	}
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	return response.Status + " " + string(text), err
}

func sample(t *testing.T) *simtest.AWS {
	aws := simtest.New(t, sim.Options{})
	aws.Must((*sim.Cloud).AddSampleFleet)
	return aws
}

const (
	setDesired = "Version=2011-01-01&Action=SetDesiredCapacity&AutoScalingGroupName=web"
	describe   = "Version=2011-01-01&Action=DescribeAutoScalingGroups"
)

func TestRequestsThatNoSDKWouldSend(t *testing.T) {
	aws := sample(t)
	for _, test := range []struct {
		service, body, want string
		header              []string
	}{
		{"", describe, "403 Forbidden", nil},
		{"s3", "", "does not model the service s3", nil},
		{"autoscaling", "Version=2020-01-01&Action=DescribeTags", "for version 2020-01-01", nil},
		{"autoscaling", "%zz", "MalformedQueryString", nil},
		{"autoscaling", setDesired, "Value null at 'desiredCapacity'", nil},
		{"autoscaling", setDesired + "&DesiredCapacity=many", "Invalid value 'many' for DesiredCapacity", nil},
		{"autoscaling", setDesired + "&DesiredCapacity=4294967303", "Invalid value", nil},
		{"autoscaling", setDesired + "&DesiredCapacity=7&Colour=red", "The parameter Colour is not recognized", nil},
		{"autoscaling", describe + "&AutoScalingGroupNames.member.2=web", "AutoScalingGroupNames is not recognized", nil},
		{"autoscaling", describe + "&Filters.member.1.Name=colour", "does not model the filter colour", nil},
		{"autoscaling", "Version=2011-01-01&Action=TerminateInstanceInAutoScalingGroup&ShouldDecrementDesiredCapacity=true", "either InstanceId or InstanceIds", nil},
		{"ec2", "Version=2016-11-15&Action=DescribeInstances&InstanceIds.1=i-1", "<Errors><Error><Code>UnknownParameter", nil},
		{"monitoring", "{", `"__type":"SerializationException"`, []string{"X-Amz-Target", "GraniteServiceVersion20100801.DescribeAlarms"}},
	} {
		got, err := post(t, aws.Client(), "http://127.0.0.1/", test.service, test.body, test.header...)
		if err != nil || !strings.HasPrefix(got, "40") || !strings.Contains(got, test.want) {
			t.Errorf("%s %s: got %s, %v; want a refusal with %q", test.service, test.body, got, err, test.want)
		}
	}
	if desired := aws.Group("web").Desired; desired != 12 {
		t.Errorf("a refused request changed desired to %d", desired)
	}
}

func TestCloudWatchAlsoSpeaksJSONAndQuery(t *testing.T) {
	client := sample(t).Client()
	got, err := post(t, client, "http://127.0.0.1/", "monitoring", `{"AlarmNames":["web-5xx"],"MaxRecords":5}`, "X-Amz-Target", "GraniteServiceVersion20100801.DescribeAlarms")
	if err != nil || !strings.Contains(got, `"StateValue":"OK"`) {
		t.Errorf("JSON: %s, %v", got, err)
	}
	got, err = post(t, client, "http://127.0.0.1/", "monitoring", "Version=2010-08-01&Action=DescribeAlarms")
	if err != nil || !strings.Contains(got, "<StateValue>OK</StateValue>") {
		t.Errorf("Query: %s, %v", got, err)
	}
}

func TestALostReplyDropsARealConnection(t *testing.T) {
	aws := sample(t)
	listener, _ := aws.Loopback(t)
	aws.SetFaults(sim.Faults{LoseReplies: 1})
	if got, err := post(t, &http.Client{Transport: &http.Transport{}}, listener.URL, "autoscaling", setDesired+"&DesiredCapacity=13"); err == nil {
		t.Errorf("got a reply: %s", got)
	}
	if desired := aws.Group("web").Desired; desired != 13 {
		t.Errorf("desired is %d, want 13", desired)
	}
}

func TestOnlyLoopbackAddressesPass(t *testing.T) {
	for address, want := range map[string]string{
		"": "127.0.0.1:0", ":4566": "127.0.0.1:4566", "localhost:1": "127.0.0.1:1", "[::1]:80": "[::1]:80",
		"0.0.0.0:4566": "", "[::]:4566": "", "192.0.2.1:80": "", "example.invalid:80": "", "4566": "", "127.0.0.1:70000": "",
	} {
		if got, err := wire.LoopbackAddress(address); got != want || (err != nil) != (want == "") {
			t.Errorf("%q: got %q, %v; want %q", address, got, err, want)
		}
	}
}
