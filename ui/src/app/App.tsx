import { type ReactNode, useEffect } from "react";
import { Route, Switch } from "wouter";
import { CallerContext } from "@/data/caller";
import { useRpc } from "@/data/rpc";
import { startWatching, watchStatus } from "@/data/watch";
import { UserService } from "@/gen/tradewind/v1/user_service_pb";
import { Loaded, Loading } from "@/kit/feedback";
import { NotFound } from "@/kit/NotFound";
import { Boundary } from "./Boundary";
import { Frame } from "./Frame";
import { ROUTES } from "./routes";

export function App() {
  useEffect(startWatching, []);
  const caller = useRpc(UserService.method.getCaller, {});
  const isStarting = watchStatus.use() === "starting";
  // What is read before the watch is in place has to be read again.
  if (isStarting || caller.isPending) {
    return (
      <>
        {matching((page) => (
          <Preload page={page} />
        ))}
        <Loading />
      </>
    );
  }
  return (
    <Loaded query={caller}>
      {(caller) => (
        <CallerContext value={caller}>
          <Frame>
            <Boundary>
              {matching(
                (Page) => (
                  <Page />
                ),
                <NotFound />,
              )}
            </Boundary>
          </Frame>
        </CallerContext>
      )}
    </Loaded>
  );
}

type LazyPage = (typeof ROUTES)[number]["page"];

function matching(show: (page: LazyPage) => ReactNode, otherwise?: ReactNode) {
  return (
    <Switch>
      {ROUTES.map(({ path, page }) => (
        <Route key={path} path={path}>
          {show(page)}
        </Route>
      ))}
      <Route>{otherwise}</Route>
    </Switch>
  );
}

function Preload({ page }: { page: LazyPage }) {
  useEffect(() => void page.preload(), [page]);
  return null;
}
