import "@/kit/tokens.css";
import "@/kit/base.css";
import "@/data/preferences";
import { CSPProvider } from "@base-ui/react/csp-provider";
import { QueryClientProvider } from "@tanstack/react-query";
import { createRoot } from "react-dom/client";
import { Router } from "wouter";
import { queryClient } from "@/data/cache";
import { useRouterLocation } from "@/data/location";
import { Toaster } from "@/kit/toast";
import { App } from "./App";

createRoot(document.getElementById("root") as HTMLElement).render(
  <CSPProvider disableStyleElements>
    <QueryClientProvider client={queryClient}>
      <Router hook={useRouterLocation}>
        <App />
        <Toaster />
      </Router>
    </QueryClientProvider>
  </CSPProvider>,
);
