// Driver obeys commands on its input. loadtests/rig/client_drivers.py describes them.
package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"
	"time"

	"tradewind"
	pb "tradewind/tradewindv1"
)

var client *tradewind.Client

func number(text string) int32 {
	n, _ := strconv.Atoi(text)
	return int32(n)
}

func summary(run *pb.Run) []string {
	return []string{run.GetRunId(), fmt.Sprint(int(run.GetState())), run.GetConfJson()}
}

func timed(ctx context.Context, call, dagID string) error {
	if call == "trigger" {
		_, err := client.Runs.TriggerRun(ctx, &pb.TriggerRunRequest{DagId: dagID, ConfJson: `{"n": 1}`})
		return err
	}
	page, err := client.Runs.ListRuns(ctx, &pb.ListRunsRequest{DagId: dagID})
	if err == nil && len(page.Runs) != 100 {
		return errors.New("the page is short")
	}
	return err
}

func obey(ctx context.Context, words []string) (found []string, err error) {
	a, b, c := words[1], words[2], words[3]
	switch words[0] {
	case "connect":
		if client != nil {
			client.Close()
		}
		retryFor := time.Duration(number(words[4])) * time.Millisecond
		client, err = tradewind.NewClient(a, tradewind.Options{Token: b, CAFile: c, RetryFor: retryFor})
	case "trigger":
		response, err := client.Runs.TriggerRun(ctx, &pb.TriggerRunRequest{DagId: a, ConfJson: b, RequestId: c})
		return summary(response.GetRun()), err
	case "run":
		run, err := client.TriggerAndWait(ctx, &pb.TriggerRunRequest{DagId: a, ConfJson: b, RunId: c})
		return summary(run), err
	case "list":
		request := &pb.ListRunsRequest{DagId: a, PageSize: number(b), Skip: number(c)}
		err = tradewind.EachPage(ctx, client.Runs.ListRuns, request, func(page *pb.ListRunsResponse) error {
			var ids []string
			for _, run := range page.Runs {
				ids = append(ids, run.RunId)
			}
			found = append(found, strings.Join(ids, " "))
			return nil
		})
	case "log":
		var text bytes.Buffer
		err = client.CopyLog(ctx, &text, &pb.StreamLogRequest{DagId: a, RunId: b, TaskId: c, Follow: true})
		found = []string{hex.EncodeToString(text.Bytes())}
	case "time":
		for err == nil && len(found) < int(number(c)) {
			began := time.Now()
			err = timed(ctx, a, b)
			found = append(found, fmt.Sprint(time.Since(began).Nanoseconds()))
		}
	default:
		err = errors.New("there is no command " + words[0])
	}
	return found, err
}

func main() {
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		found, err := obey(context.Background(), strings.Split(lines.Text(), "\t"))
		var failure *tradewind.Error
		if errors.As(err, &failure) {
			fmt.Printf("error\t%d\t%s\t%s\t%s\n", failure.Code, failure.Reason, failure.Field, failure.Message)
		} else if err != nil {
			log.Fatal(err)
		} else {
			fmt.Println(strings.Join(append([]string{"ok"}, found...), "\t"))
		}
	}
}
