import { useEffect } from "react";
import { Route, Switch } from "wouter";
import { CallerContext } from "@/data/caller";
import { useRpc } from "@/data/rpc";
import { startWatching } from "@/data/watch";
import { UserService } from "@/gen/tradewind/v1/user_service_pb";
import { Loaded } from "@/kit/feedback";
import { NotFound } from "@/kit/NotFound";
import { Frame } from "./Frame";
import { ROUTES } from "./routes";

export function App() {
  useEffect(startWatching, []);
  return (
    <Loaded query={useRpc(UserService.method.getCaller, {})}>
      {(caller) => (
        <CallerContext value={caller}>
          <Frame>
            <Switch>
              {ROUTES.map(({ path, page: Page }) => (
                <Route key={path} path={path}>
                  <Page />
                </Route>
              ))}
              <NotFound />
            </Switch>
          </Frame>
        </CallerContext>
      )}
    </Loaded>
  );
}
