import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import tradewind.client.Client;
import tradewind.client.TradewindException;
import tradewind.v1.ListRunsRequest;
import tradewind.v1.Run;
import tradewind.v1.RunServiceGrpc;
import tradewind.v1.StreamLogRequest;
import tradewind.v1.TriggerRunRequest;

/** Obeys commands on its input. loadtests/rig/client_drivers.py describes them. */
public class Driver {
  private static Client client;

  private static List<String> summary(Run run) {
    return List.of(run.getRunId(), "" + run.getStateValue(), run.getConfJson());
  }

  private static void timed(String call, String dagId) {
    if (call.equals("trigger")) {
      client.trigger(TriggerRunRequest.newBuilder().setDagId(dagId).setConfJson("{\"n\": 1}").build());
      return;
    }
    var request = ListRunsRequest.newBuilder().setDagId(dagId).build();
    if (client.call(RunServiceGrpc.getListRunsMethod(), request).getRunsCount() != 100) {
      throw new IllegalStateException("The page is short.");
    }
  }

  private static List<String> obey(String[] words) throws IOException {
    String a = words[1], b = words[2], c = words[3];
    var found = new ArrayList<String>();
    var trigger = TriggerRunRequest.newBuilder().setDagId(a).setConfJson(b);
    switch (words[0]) {
      case "connect" -> {
        if (client != null) {
          client.close();
        }
        var builder = Client.builder(a).token(b).caFile(c.isEmpty() ? null : Path.of(c));
        client = builder.retryFor(Duration.ofMillis(Long.parseLong(words[4]))).build();
      }
      case "trigger" -> found.addAll(summary(client.trigger(trigger.setRequestId(c).build()).getRun()));
      case "run" ->
          found.addAll(summary(client.triggerAndWait(trigger.setRunId(c).build(), Duration.ofHours(1))));
      case "list" -> {
        var request = ListRunsRequest.newBuilder().setDagId(a);
        request.setPageSize(Integer.parseInt(b)).setSkip(Integer.parseInt(c));
        for (var page : client.pages(RunServiceGrpc.getListRunsMethod(), request.build())) {
          found.add(String.join(" ", page.getRunsList().stream().map(Run::getRunId).toList()));
        }
      }
      case "log" -> {
        var text = new ByteArrayOutputStream();
        var request = StreamLogRequest.newBuilder().setDagId(a).setRunId(b).setTaskId(c);
        client.copyLog(request.setFollow(true).build(), text);
        found.add(HexFormat.of().formatHex(text.toByteArray()));
      }
      case "time" -> {
        while (found.size() < Integer.parseInt(c)) {
          long began = System.nanoTime();
          timed(a, b);
          found.add("" + (System.nanoTime() - began));
        }
      }
      default -> throw new IllegalArgumentException("There is no command " + words[0]);
    }
    return found;
  }

  public static void main(String[] arguments) throws IOException {
    var in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    var out = new PrintStream(System.out, true, StandardCharsets.UTF_8);
    for (String line; (line = in.readLine()) != null; ) {
      var answer = new ArrayList<>(List.of("ok"));
      try {
        answer.addAll(obey(line.split("\t", -1)));
      } catch (TradewindException error) {
        answer.set(0, "error");
        String message = error.getMessage().replace('\n', ' ');
        answer.addAll(List.of("" + error.code().value(), error.reason(), error.field(), message));
      }
      out.println(String.join("\t", answer));
    }
  }
}
